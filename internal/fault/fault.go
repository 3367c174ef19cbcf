// Package fault stores errors in events and rebuilds them, so that errors.Is,
// errors.As and Timeout answer on replay as they did while recording.
//
// An error is stored as its message and one "cause" attribute for each link of
// its chain. Links of the standard library's network, file and TLS types come
// back as those types; any other comes back as an [Error].
package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/view"
)

const (
	attrCause = "cause"
	attrIs    = "is" // a sentinel that the error matches, by message
	maxLinks  = 32
)

// An Error stands for a recorded error whose own type cannot be rebuilt.
type Error struct {
	link
	causes []error
}

func (e *Error) Error() string   { return e.Message }
func (e *Error) Unwrap() []error { return e.causes }
func (e *Error) Timeout() bool   { return e.IsTimeout }
func (e *Error) Temporary() bool { return e.IsTemporary }

// plainError is an Error for an original that had no Timeout method, and so was
// no net.Error.
type plainError struct{ inner *Error }

func (e plainError) Error() string   { return e.inner.Message }
func (e plainError) Unwrap() []error { return e.inner.causes }

// sqlError is a plainError for an original that had a SQLSTATE.
type sqlError struct{ plainError }

func (e sqlError) SQLState() string { return e.inner.SQLState }

// TypeName returns the Go type of err or, for a rebuilt error, of its original.
func TypeName(err error) string {
	switch e := err.(type) {
	case *Error:
		return e.typeName
	case plainError:
		return e.inner.typeName
	case sqlError:
		return e.inner.typeName
	}
	return fmt.Sprintf("%T", err)
}

// Part returns err as an event's error part. It notes which of the known and
// the standard sentinels err matches.
func Part(err error, known ...error) tape.Part {
	p := tape.Part{Name: view.Error, Title: err.Error()}
	p.Attrs.Add(view.AttrType, TypeName(err))
	for e, n := err, 0; e != nil && n < maxLinks; e, n = unwrap(e), n+1 {
		l := describe(e)
		if n == 0 && l.Message == p.Title {
			l.Message = ""
		}
		fields, _ := json.Marshal(l) // only strings, numbers and bytes
		p.Attrs.Add(attrCause, strings.TrimSuffix(TypeName(e)+" "+string(fields), " {}"))
	}
	if causes := p.Attrs.Values(attrCause); len(causes) == 1 && causes[0] == TypeName(err) {
		p.Attrs.Delete(attrCause)
	}
	for _, list := range [][]error{known, sentinels} {
		for _, sentinel := range list {
			if sentinel != nil && errors.Is(err, sentinel) {
				p.Attrs.Add(attrIs, sentinel.Error())
			}
		}
	}
	return p
}

// unwrap follows the last of several causes, which is by custom the underlying
// one. Sentinels among the others are kept by Part.
func unwrap(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
		return joined.Unwrap()[len(joined.Unwrap())-1]
	}
	return errors.Unwrap(err)
}

// Rebuild is the inverse of Part.
func Rebuild(p *tape.Part, known ...error) error {
	var matched []error
	for _, message := range p.Attrs.Values(attrIs) {
		if sentinel := findSentinel(message, known); sentinel != nil {
			matched = append(matched, sentinel)
		}
	}
	causes := p.Attrs.Values(attrCause)
	if causes == nil {
		causes = []string{p.Attrs.Get(view.AttrType)}
	}
	var err, inner error
	var l link
	for i := len(causes) - 1; i >= 0; i-- {
		typeName, fields, _ := strings.Cut(causes[i], " ")
		l = link{typeName: typeName}
		_ = json.Unmarshal([]byte(fields), &l) // a link with no fields still has its type
		if i == 0 {
			l.Message = p.Title
		}
		inner, err = err, l.build(err, matched)
	}
	missing := slices.DeleteFunc(matched, func(sentinel error) bool { return errors.Is(err, sentinel) })
	if len(missing) == 0 && err.Error() == p.Title {
		return err
	}
	if TypeName(err) == fmt.Sprintf("%T", err) {
		inner = err // a real type, which errors.As must still find
	}
	return l.standIn(append(missing, inner)...)
}

func findSentinel(message string, known []error) error {
	for _, list := range [][]error{known, sentinels} {
		for _, sentinel := range list {
			if sentinel != nil && sentinel.Error() == message {
				return sentinel
			}
		}
	}
	return nil
}

func (l link) standIn(causes ...error) error {
	e := &Error{link: l, causes: slices.DeleteFunc(causes, func(err error) bool { return err == nil })}
	switch {
	case l.SQLState != "":
		return sqlError{plainError{e}}
	case l.IsNet:
		return e
	}
	return plainError{e}
}
