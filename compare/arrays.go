package compare

import (
	"slices"

	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/tree"
)

// An item is an array element that is not ignored.
type item struct {
	rule.View
	index   int
	print   rule.Print
	partner *item
	matched bool      // it equals its partner
	guessed bool      // it differs from its partner, but nothing else was left
	key     *rule.Key // set if no other item on its side has its key
}

func link(a, b *item) { a.partner, b.partner = b, a }

func items(array rule.View) []*item {
	store := make([]item, len(array.Value.([]any)))
	list := make([]*item, 0, len(store))
	for i := range store {
		if v, ok := array.Item(i); ok {
			store[i] = item{View: v, index: i}
			list = append(list, &store[i])
		}
	}
	return list
}

// pairItems returns the pairs in recorded order, and then the added items.
func pairItems(a, b rule.View) []pair {
	recorded, replayed := items(a), items(b)
	unorderedA, key := a.Order()
	unorderedB, keyB := b.Order()
	switch {
	case key != nil && key == keyB:
		linkByKey(key, recorded, replayed)
	case unorderedA && unorderedB:
		linkUnordered(recorded, replayed)
	default:
		for i := range min(len(recorded), len(replayed)) {
			link(recorded[i], replayed[i])
		}
	}
	pairs := make([]pair, 0, len(recorded))
	for _, it := range recorded {
		p := pair{step: it.step(), key: it.key, a: it.View, hasA: true, equal: it.matched, unequal: it.guessed}
		if it.partner != nil {
			p.b, p.hasB = it.partner.View, true
		}
		pairs = append(pairs, p)
	}
	for _, it := range single(replayed) {
		pairs = append(pairs, pair{step: it.step(), key: it.key, b: it.View, hasB: true})
	}
	return pairs
}

func (it *item) step() tree.Step { return tree.Step{Index: it.index, IsItem: true} }

// single returns the items that have no partner.
func single(list []*item) []*item {
	return slices.DeleteFunc(slices.Clone(list), func(it *item) bool { return it.partner != nil })
}

// A group is the items of both sides that have something in common.
type group struct{ recorded, replayed []*item }

func groupBy(recorded, replayed []*item, name func(*item) []byte) map[string]*group {
	groups := make(map[string]*group, len(recorded))
	of := func(it *item) *group {
		n := name(it)
		g := groups[string(n)]
		if g == nil {
			g = new(group)
			groups[string(n)] = g
		}
		return g
	}
	for _, it := range recorded {
		g := of(it)
		g.recorded = append(g.recorded, it)
	}
	for _, it := range replayed {
		g := of(it)
		g.replayed = append(g.replayed, it)
	}
	return groups
}

func linkByKey(key *rule.Key, recorded, replayed []*item) {
	groups := groupBy(recorded, replayed, func(it *item) []byte {
		if id, ok := key.At.Get(it.Value); ok {
			return tree.AppendCanonical(nil, id)
		}
		return nil
	})
	for id, g := range groups {
		if id == "" || len(g.recorded) > 1 || len(g.replayed) > 1 {
			linkUnordered(g.recorded, g.replayed)
			continue
		}
		both := slices.Concat(g.recorded, g.replayed)
		for _, it := range both {
			it.key = key
		}
		if len(both) == 2 {
			link(both[0], both[1])
		}
	}
}

// linkUnordered links equal items. If that leaves just one object or array on
// each side, it links those too, so that the report can say what changed inside.
func linkUnordered(recorded, replayed []*item) {
	groups := groupBy(recorded, replayed, func(it *item) []byte {
		it.print = it.Print()
		return it.print.Shape
	})
	for _, g := range groups {
		g.linkEqual()
	}
	for _, it := range recorded {
		it.matched = it.partner != nil
	}
	a, b := single(recorded), single(replayed)
	if len(a) != 1 || len(b) != 1 || !sameType(a[0].Value, b[0].Value) {
		return
	}
	switch a[0].Value.(type) {
	case map[string]any, []any:
		link(a[0], b[0])
		a[0].guessed = true
	}
}
