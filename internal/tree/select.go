package tree

import (
	"slices"
	"strings"

	"github.com/theory/jsonpath/spec"
)

// Select returns the nodes that p selects, in a deterministic order. Header
// and trailer names match in any case.
func (p *Path) Select(doc Value) []Node {
	var nodes []Node
	p.Each(doc, func(at Location, v Value) { nodes = append(nodes, Node{slices.Clone(at), v}) })
	return nodes
}

// Each calls f for the nodes that Select returns. The location is valid only
// during the call.
func (p *Path) Each(doc Value, f func(Location, Value)) {
	w := walker{root: doc, node: f}
	w.walk(p.segments, make(Location, 0, 8), doc)
}

// EachIndexed calls f for the arrays in which p looks up a non-negative index,
// whether or not they are that long.
func (p *Path) EachIndexed(doc Value, f func(Location)) {
	if p.pinned {
		p.eachArray(doc, f, func(rest []segment) bool { return rest[0].pins })
	}
}

// EachSifted calls f for the arrays whose items p selects by a filter, a slice
// or a negative index, whether or not any item qualifies.
func (p *Path) EachSifted(doc Value, f func(Location)) {
	if n := len(p.segments); n > 0 && p.segments[n-1].sifts {
		p.eachArray(doc, f, func(rest []segment) bool { return len(rest) == 1 })
	}
}

func (p *Path) eachArray(doc Value, f func(Location), wanted func(rest []segment) bool) {
	w := walker{root: doc, node: func(Location, Value) {}, array: func(rest []segment, at Location) {
		if wanted(rest) {
			f(at)
		}
	}}
	w.walk(p.segments, nil, doc)
}

// A walker evaluates segments. The library's own evaluation has no stable
// order and no way to fold the case of header names.
type walker struct {
	root  Value
	node  func(Location, Value)
	array func(rest []segment, at Location) // optional
}

func (w *walker) walk(rest []segment, at Location, v Value) {
	if len(rest) == 0 {
		w.node(at, v)
		return
	}
	switch v := v.(type) {
	case map[string]any:
		w.members(rest, at, v)
	case []any:
		w.items(rest, at, v)
	}
}

func (w *walker) members(rest []segment, at Location, object map[string]any) {
	at = slices.Grow(at, 1)
	fold := holdsHeaders(at)
	for _, selector := range rest[0].selectors {
		if name, ok := selector.(spec.Name); ok && !fold {
			if v, ok := object[string(name)]; ok {
				w.walk(rest[1:], append(at, Step{Name: string(name)}), v)
			}
			continue
		}
		for _, name := range sortedNames(make([]string, 0, 16), object) {
			if step := (Step{Name: name}); selects(selector, step, fold, object[name], w.root) {
				w.walk(rest[1:], append(at, step), object[name])
			}
		}
	}
	if rest[0].descendant {
		for _, name := range sortedNames(make([]string, 0, 16), object) {
			w.walk(rest, append(at, Step{Name: name}), object[name])
		}
	}
}

func (w *walker) items(rest []segment, at Location, array []any) {
	at = slices.Grow(at, 1)
	if w.array != nil {
		w.array(rest, at)
	}
	for _, selector := range rest[0].selectors {
		index, isIndex := selector.(spec.Index)
		for i, end, by := span(selector, len(array)); (end-i)*by > 0; i += by {
			step := Step{Index: i, IsItem: true, Pinned: isIndex && index >= 0}
			if filter, ok := selector.(*spec.FilterSelector); !ok || filter.Eval(array[i], w.root) {
				w.walk(rest[1:], append(at, step), array[i])
			}
		}
	}
	if rest[0].descendant {
		for i, item := range array {
			w.walk(rest, append(at, Step{Index: i, IsItem: true}), item)
		}
	}
}

// span returns the indexes that a selector considers among n items: from start
// up or down to end, exclusive.
func span(selector spec.Selector, n int) (start, end, by int) {
	switch s := selector.(type) {
	case spec.Name:
	case spec.Index:
		i := int(s)
		if i < 0 {
			i += n
		}
		if 0 <= i && i < n {
			return i, i + 1, 1
		}
	case spec.SliceSelector:
		lower, upper := s.Bounds(n)
		if s.Step() < 0 {
			return upper, lower, max(s.Step(), -n-1)
		}
		return lower, upper, min(s.Step(), n+1)
	default:
		return 0, n, 1
	}
	return 0, 0, 1
}

// selects reports whether a name, wildcard or filter takes the child v.
func selects(selector spec.Selector, step Step, fold bool, v, root Value) bool {
	switch s := selector.(type) {
	case spec.Name:
		return !step.IsItem && (string(s) == step.Name || fold && strings.EqualFold(string(s), step.Name))
	case *spec.FilterSelector:
		return s.Eval(v, root)
	case spec.WildcardSelector:
		return true
	}
	return false
}

func holdsHeaders(at Location) bool {
	if len(at) != 2 {
		return false
	}
	side, part := at[0].Name, at[1].Name
	return side == "request" && part == "header" || side == "response" && (part == "header" || part == "trailer")
}

// Covers reports whether p selects the place at, or one that contains it, even
// if doc lacks that place. Filters see values[i] as the value after step i.
func (p *Path) Covers(doc Value, at Location, values []Value) bool {
	var covers func(rest []segment, depth int) bool
	covers = func(rest []segment, depth int) bool {
		if len(rest) == 0 || depth == len(at) {
			return len(rest) == 0
		}
		step, parent := at[depth], doc
		if depth > 0 {
			parent = values[depth-1]
		}
		takes := func(selector spec.Selector) bool {
			switch s := selector.(type) {
			case spec.Index, spec.SliceSelector:
				array, _ := parent.([]any)
				start, end, by := span(s, len(array))
				i := step.Index
				return step.IsItem && (s == spec.Index(i) || (i-start)*by >= 0 && (end-i)*by > 0 && (i-start)%by == 0)
			}
			return selects(selector, step, holdsHeaders(at[:depth]), values[depth], doc)
		}
		return slices.ContainsFunc(rest[0].selectors, takes) && covers(rest[1:], depth+1) ||
			rest[0].descendant && covers(rest, depth+1)
	}
	return covers(p.segments, 0)
}
