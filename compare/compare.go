// Package compare finds the differences between two JSON documents, under
// rules that say which differences do not matter.
//
// With no rules, documents are equal when they mean the same: member order,
// spacing and escapes do not count, and numbers are exact decimals, so 1.0
// equals 1 but 9007199254740993 does not equal 9007199254740992.
//
// Rules choose nodes by JSONPath (RFC 9535). [JSON] takes paths from the root
// of the documents that it is given. In a replay they start at the exchange,
// as in $.request.body.id. The path of any [Difference] can be given to
// [Ignore], which then removes that difference.
//
// Whatever the order of the rules, [Decode] acts first and [Replace] second.
// The other rules, and the differences, see the result.
package compare

import (
	"fmt"

	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/tree"
)

// A Kind classes a difference.
type Kind string

// The kinds of difference.
const (
	Changed Kind = "changed" // another value of the same JSON type
	Added   Kind = "added"   // only in the replayed document
	Removed Kind = "removed" // only in the recorded document
	Retyped Kind = "retyped" // a value of another JSON type; null is a type
)

// A Difference is one place at which two documents disagree.
type Difference struct {
	// Path is a JSONPath. An index in it is the item's position in the recorded
	// array or, for an added item, in the replayed one.
	Path string
	// Recorded and Replayed are JSON text, or empty where the value is absent.
	Recorded, Replayed string
	Kind               Kind
}

// JSON returns the differences between two documents, or none if they are
// equal under the rules. Members are reported by name and items by position,
// with added items last.
//
// It fails on a bad rule, and on a document that is not one JSON value, has a
// duplicate member name or invalid UTF-8, or is nested over 1,000 levels deep.
// Rules that have a scope do not apply, as there is no call to match it against.
func JSON(recorded, replayed []byte, rules ...Rule) ([]Difference, error) {
	list := make([]rule.Rule, len(rules))
	for i, r := range rules {
		list[i] = rule.Rule(r)
	}
	set, err := rule.NewSet(list...)
	if err != nil {
		return nil, fmt.Errorf("compare: %w", err)
	}
	a, err := tree.Parse(recorded)
	if err != nil {
		return nil, fmt.Errorf("compare: recorded document: %w", err)
	}
	b, err := tree.Parse(replayed)
	if err != nil {
		return nil, fmt.Errorf("compare: replayed document: %w", err)
	}
	return differences(set, set.View(a), set.View(b)), nil
}
