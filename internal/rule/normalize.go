package rule

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/tree"
)

// Normalize returns a form of doc, which it may change, for use as a hash key.
// Documents that compare equal under the rules have the same canonical form
// afterwards; documents that have the same form must still be compared.
func (s *Set) Normalize(doc tree.Value) tree.Value {
	v := s.View(doc)
	if v.Ignored() {
		return nil
	}
	return (&reducer{coarse: true}).reduce(v)
}

// A Print summarises a node, so that its equals are found without comparing
// every pair.
type Print struct {
	// Shape is the same for nodes that compare equal.
	Shape []byte
	// Loose lists the values that Shape omits because they need only be close.
	Loose []Loose
}

// A Loose is a value that has leeway.
type Loose struct {
	View
	rank float64
}

// Print returns the node's summary.
func (v View) Print() Print {
	_, p := new(reducer).print(v)
	return p
}

// Compare orders prints by shape, and then by their loose values.
func (p Print) Compare(q Print) int {
	if c := bytes.Compare(p.Shape, q.Shape); c != 0 {
		return c
	}
	return slices.CompareFunc(p.Loose, q.Loose, Loose.Compare)
}

// Compare orders loose values so that close ones tend to be neighbours.
func (l Loose) Compare(m Loose) int {
	a, _ := l.Value.(string)
	b, _ := m.Value.(string)
	return cmp.Or(cmp.Compare(l.rank, m.rank), strings.Compare(a, b))
}

// A reducer copies a node without what may vary between equal nodes.
type reducer struct {
	coarse bool // also omit arrays in which [Set.Excuses] may excuse an item
	loose  []Loose
}

// blank stands for an omitted value.
const blank = "*"

func (r *reducer) print(v View) (tree.Value, Print) {
	inner := reducer{coarse: r.coarse}
	reduced := inner.reduce(v)
	return reduced, Print{tree.AppendCanonical(make([]byte, 0, 64), reduced), inner.loose}
}

func (r *reducer) reduce(v View) tree.Value {
	if v.marks == nil {
		return v.Value
	}
	switch value := v.Value.(type) {
	case map[string]any:
		object := maps.Clone(value)
		for _, name := range slices.Sorted(maps.Keys(v.marks.members)) {
			if member, ok := v.Member(name); ok {
				object[name] = r.reduce(member)
			} else {
				delete(object, name)
			}
		}
		return object
	case []any:
		return r.reduceArray(v, len(value))
	}
	for _, l := range v.marks.leeway {
		if rank, ok := l.Rank(v.Value); ok {
			r.loose = append(r.loose, Loose{v, rank})
			return blank
		}
	}
	return v.Value
}

func (r *reducer) reduceArray(v View, n int) tree.Value {
	if r.coarse && v.marks.indexed && v.marks.moves() {
		return blank
	}
	type entry struct {
		value tree.Value
		print Print
	}
	array := make([]any, 0, n)
	var unsorted []entry
	for i := range n {
		switch item, ok := v.Item(i); {
		case ok && v.marks.unordered:
			value, p := r.print(item)
			unsorted = append(unsorted, entry{value, p})
		case ok:
			array = append(array, r.reduce(item))
		}
	}
	slices.SortFunc(unsorted, func(a, b entry) int { return a.print.Compare(b.print) })
	for _, e := range unsorted {
		array = append(array, e.value)
		r.loose = append(r.loose, e.print.Loose...)
	}
	return array
}
