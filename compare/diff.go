package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/tree"
)

// A pair is a recorded node and its replayed counterpart. One may be absent.
type pair struct {
	step       tree.Step // from the parent
	key        *rule.Key // if set, it identifies this item in its array
	a, b       rule.View
	hasA, hasB bool
	equal      bool // already known to be equal
	unequal    bool // already known to differ
}

// A differ walks two documents together.
type differ struct {
	rules *rule.Set
	trail []pair // from the root to the pair in hand
	found []Difference
}

func differences(rules *rule.Set, a, b rule.View) []Difference {
	if a.Ignored() {
		return nil
	}
	d := differ{rules: rules}
	d.walk(pair{a: a, b: b, hasA: true, hasB: true})
	return d.found
}

func (d *differ) walk(p pair) {
	if p.equal {
		return
	}
	kind, children := p.open()
	d.trail = append(d.trail, p)
	if kind != "" && !d.rules.Excuses(d.coveredBy) {
		d.found = append(d.found, Difference{d.path(), text(p.a, p.hasA), text(p.b, p.hasB), kind})
	}
	for _, child := range children {
		d.walk(child)
	}
	d.trail = d.trail[:len(d.trail)-1]
}

// equal reports whether a walk of the two nodes would find nothing.
func equal(a, b rule.View) bool { return pair{a: a, b: b, hasA: true, hasB: true}.same() }

func (p pair) same() bool {
	if p.equal {
		return true
	}
	kind, children := p.open()
	// What is already known settles it before any deeper work.
	return kind == "" &&
		!slices.ContainsFunc(children, func(c pair) bool { return c.hasA != c.hasB || c.unequal }) &&
		!slices.ContainsFunc(children, func(c pair) bool { return !c.same() })
}

// open returns how the nodes themselves differ, or else the pairs inside them.
// If only one was decoded, it puts that one back as it was.
func (p *pair) open() (Kind, []pair) {
	switch {
	case !p.hasA:
		return Added, nil
	case !p.hasB:
		return Removed, nil
	}
	rawA, decodedA := p.a.Encoded()
	rawB, decodedB := p.b.Encoded()
	if decodedA != decodedB {
		p.a, p.b = rule.View{Value: rawA}, rule.View{Value: rawB}
	}
	if !sameType(p.a.Value, p.b.Value) {
		return Retyped, nil
	}
	switch p.a.Value.(type) {
	case map[string]any:
		return "", pairMembers(p.a, p.b)
	case []any:
		return "", pairItems(p.a, p.b)
	}
	if sameScalar(p.a.Value, p.b.Value) || p.a.Close(p.b) {
		return "", nil
	}
	return Changed, nil
}

func sameType(a, b tree.Value) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }

func sameScalar(a, b tree.Value) bool {
	if a == b {
		return true
	}
	_, isNumber := a.(json.Number)
	return isNumber && bytes.Equal(tree.AppendCanonical(nil, a), tree.AppendCanonical(nil, b))
}

func pairMembers(a, b rule.View) []pair {
	recorded, replayed := a.Value.(map[string]any), b.Value.(map[string]any)
	names := make([]string, 0, len(recorded))
	for name := range recorded {
		names = append(names, name)
	}
	for name := range replayed {
		if _, ok := recorded[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	pairs := make([]pair, 0, len(names))
	for _, name := range names {
		p := pair{step: tree.Step{Name: name}}
		p.a, p.hasA = a.Member(name)
		p.b, p.hasB = b.Member(name)
		if p.hasA || p.hasB {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func text(v rule.View, present bool) string {
	if !present {
		return ""
	}
	return string(tree.Marshal(v.Value))
}

// path spells the trail, naming keyed items by their key where it can.
func (d *differ) path() string {
	var b strings.Builder
	b.WriteByte('$')
	for _, p := range d.trail[1:] {
		b.WriteString(cmp.Or(p.filter(), p.step.String()))
	}
	return b.String()
}

func (p pair) filter() string {
	if p.key == nil {
		return ""
	}
	id, _ := p.key.At.Get(p.value(true))
	if segment, ok := p.key.At.Filter(id); ok {
		return segment
	}
	return ""
}

// value returns the node of the wanted side, or failing that of the other.
func (p pair) value(recorded bool) tree.Value {
	if p.hasA && (recorded || !p.hasB) {
		return p.a.Value
	}
	return p.b.Value
}

// coveredBy reports whether path covers the end of the trail. A filter in it
// must hold on both sides.
func (d *differ) coveredBy(path *tree.Path) bool {
	var at tree.Location
	var recorded, replayed []tree.Value
	for _, p := range d.trail {
		at = append(at, p.step)
		recorded, replayed = append(recorded, p.value(true)), append(replayed, p.value(false))
	}
	return path.Covers(recorded[0], at[1:], recorded[1:]) && path.Covers(replayed[0], at[1:], replayed[1:])
}
