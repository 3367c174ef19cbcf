package rule

import (
	"slices"

	"github.com/retake/retake/internal/tree"
)

// A View is a node of a document, with what the rules say about it.
type View struct {
	Value tree.Value
	marks *marks // nil if they say nothing at or below it
}

// marks is a sparse overlay on a document.
type marks struct {
	members map[string]*marks
	items   map[int]*marks

	ignored   bool
	unordered bool
	sifted    bool // an ignore rule may take items out, moving the others
	indexed   bool // an ignore rule names an item by its position
	decoded   bool
	encoded   string // the text before decoding
	key       *Key
	leeway    []Leeway
}

// unmarked stands in for a nil *marks. It is never written.
var unmarked marks

func (v View) says() *marks {
	if v.marks == nil {
		return &unmarked
	}
	return v.marks
}

// Member returns a member of an object, unless it is absent or ignored.
func (v View) Member(name string) (View, bool) {
	value, ok := v.Value.(map[string]any)[name]
	member := View{value, v.says().members[name]}
	return member, ok && !member.Ignored()
}

// Item returns an item of an array, unless it is ignored.
func (v View) Item(i int) (View, bool) {
	item := View{v.Value.([]any)[i], v.says().items[i]}
	return item, !item.Ignored()
}

// Ignored reports whether the node is left out.
func (v View) Ignored() bool { return v.says().ignored }

// Order reports whether an array's items may move, and by what key, if any,
// they pair.
func (v View) Order() (unordered bool, key *Key) { return v.says().unordered, v.says().key }

// Encoded returns the node as it was before a Decode rule opened it, and
// whether one did.
func (v View) Encoded() (tree.Value, bool) {
	if v.says().decoded {
		return v.marks.encoded, true
	}
	return v.Value, false
}

// Close reports whether a leeway that both nodes have finds them close.
func (v View) Close(w View) bool {
	return slices.ContainsFunc(v.says().leeway, func(l Leeway) bool {
		return slices.Contains(w.says().leeway, l) && l.Close(v.Value, w.Value)
	})
}

// at returns the marks of a location, making them if need be.
func (m *marks) at(l tree.Location) *marks {
	for _, step := range l {
		if step.IsItem {
			m = child(&m.items, step.Index)
		} else {
			m = child(&m.members, step.Name)
		}
	}
	return m
}

func child[K comparable](children *map[K]*marks, k K) *marks {
	if *children == nil {
		*children = make(map[K]*marks)
	}
	m := (*children)[k]
	if m == nil {
		m = new(marks)
		(*children)[k] = m
	}
	return m
}

// moves reports whether an item may pair with one at another position.
func (m *marks) moves() bool { return m.unordered || m.sifted }

// pinsMovingItem reports whether l was reached by the index of an item that
// may move. Such a place is known only once the items are paired.
func (m *marks) pinsMovingItem(l tree.Location) bool {
	for i, step := range l {
		if step.Pinned && m.moves() {
			return true
		}
		m = m.at(l[i : i+1])
	}
	return false
}

// View applies the rules to doc, which it may change. It decodes first and
// replaces next, each in the order of the rules; all other paths then select
// from the result.
func (s *Set) View(doc tree.Value) View {
	if len(s.active) == 0 {
		return View{Value: doc}
	}
	root := new(marks)
	doc = s.replace(s.decode(doc, root))
	each(s, doc, func(r reorder, at tree.Location) {
		m := root.at(at)
		m.unordered = true
		if r.key != nil {
			m.key = r.key
		}
	})
	each(s, doc, func(l Leeway, at tree.Location) {
		m := root.at(at)
		m.leeway = append(m.leeway, l)
	})
	eachPath(s, func(_ *Rule, _ ignore, p *tree.Path) {
		p.EachSifted(doc, func(at tree.Location) { root.at(at).sifted = true })
		p.EachIndexed(doc, func(at tree.Location) { root.at(at).indexed = true })
	})
	each(s, doc, func(_ ignore, at tree.Location) {
		if !root.pinsMovingItem(at) {
			root.at(at).ignored = true
		}
	})
	return View{doc, root}
}

// Excuses reports whether an ignore rule with an index in its path covers a
// difference; View cannot settle those where items move. The function
// covers tests one path against the place of the difference.
func (s *Set) Excuses(covers func(*tree.Path) bool) (excused bool) {
	eachPath(s, func(r *Rule, _ ignore, p *tree.Path) {
		if p.Pinned() && covers(p) {
			r.hit()
			excused = true
		}
	})
	return excused
}

func (s *Set) decode(doc tree.Value, root *marks) tree.Value {
	eachPath(s, func(r *Rule, d decode, p *tree.Path) {
		for _, n := range p.Select(doc) {
			r.hit()
			text, ok := n.Value.(string)
			if !ok || root.at(n.Location).decoded {
				continue
			}
			if payload, ok := d.open(text); ok {
				m := root.at(n.Location)
				m.decoded, m.encoded = true, text
				doc = n.Location.Set(doc, payload)
			}
		}
	})
	return doc
}

// replace rewrites each string once for each rule that reaches it, however
// many of the rule's paths do.
func (s *Set) replace(doc tree.Value) tree.Value {
	for _, r := range s.active {
		action, ok := r.action.(replace)
		if !ok {
			continue
		}
		var reached []tree.Node
		for _, p := range r.paths {
			p.Each(doc, func(at tree.Location, v tree.Value) {
				r.hit()
				reached = appendStrings(reached, at, v)
			})
		}
		for _, n := range reached {
			doc = n.Location.Set(doc, action.pattern.ReplaceAllString(n.Value.(string), action.with))
		}
	}
	return doc
}

func appendStrings(nodes []tree.Node, at tree.Location, v tree.Value) []tree.Node {
	switch v := v.(type) {
	case string:
		return append(nodes, tree.Node{Location: slices.Clone(at), Value: v})
	case []any:
		for i, item := range v {
			nodes = appendStrings(nodes, append(at, tree.Step{Index: i, IsItem: true}), item)
		}
	case map[string]any:
		for name, member := range v {
			nodes = appendStrings(nodes, append(at, tree.Step{Name: name}), member)
		}
	}
	return nodes
}

// eachPath calls f for each path of the rules whose action is an A.
func eachPath[A any](s *Set, f func(*Rule, A, *tree.Path)) {
	for _, r := range s.active {
		if action, ok := r.action.(A); ok {
			for _, p := range r.paths {
				f(r, action, p)
			}
		}
	}
}

// each calls f for each node that a rule whose action is an A selects.
func each[A any](s *Set, doc tree.Value, f func(A, tree.Location)) {
	eachPath(s, func(r *Rule, action A, p *tree.Path) {
		p.Each(doc, func(at tree.Location, _ tree.Value) {
			r.hit()
			f(action, at)
		})
	})
}
