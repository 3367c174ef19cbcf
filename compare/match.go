package compare

import "slices"

// Under a tolerance equality is not transitive, so pairing the items of one
// shape is a bipartite matching. These bounds keep it near-linear. Beyond them
// a possible pairing can be missed, which reports a difference; no pair is
// ever made without being compared.
const (
	sweepWindow = 64  // candidates tried for one item
	searchLimit = 100 // items a side that are searched exhaustively
)

// linkEqual links as many equal items as it can find.
func (g *group) linkEqual() {
	if len(g.recorded) == 0 || len(g.replayed) == 0 {
		return
	}
	if len(g.recorded) == 1 && len(g.replayed) == 1 {
		if equal(g.recorded[0].View, g.replayed[0].View) {
			link(g.recorded[0], g.replayed[0])
		}
		return
	}
	g.sweep()
	rest := group{single(g.recorded), single(g.replayed)}
	switch {
	case len(rest.recorded) == 0 || len(rest.replayed) == 0:
	case g.small():
		g.search()
	case rest.small():
		rest.search()
	}
}

func (g *group) small() bool { return len(g.recorded)*len(g.replayed) <= searchLimit*searchLimit }

// sweep walks both sides in order of their loose values. Where items have at
// most one number or time with leeway, it finds a best pairing.
func (g *group) sweep() {
	byPrint := func(a, b *item) int { return a.print.Compare(b.print) }
	slices.SortStableFunc(g.recorded, byPrint)
	slices.SortStableFunc(g.replayed, byPrint)
	waiting := slices.Clone(g.replayed)
	for _, a := range g.recorded {
		for len(waiting) > 0 && outOfReach(waiting[0], a) {
			waiting = waiting[1:]
		}
		for i, b := range waiting[:min(len(waiting), sweepWindow)] {
			if equal(a.View, b.View) {
				link(a, b)
				copy(waiting[1:], waiting[:i])
				waiting = waiting[1:]
				break
			}
			if outOfReach(a, b) {
				break
			}
		}
	}
}

// outOfReach reports whether low's first loose value is too far below high's.
func outOfReach(low, high *item) bool {
	if len(low.print.Loose) == 0 || len(high.print.Loose) == 0 {
		return false
	}
	l, h := low.print.Loose[0], high.print.Loose[0]
	return l.Compare(h) < 0 && !l.Close(h.View)
}

// search grows the pairing to a largest one, by augmenting paths.
func (g *group) search() {
	equals := make(map[*item][]*item)
	var visited map[*item]bool
	var place func(a *item) bool
	place = func(a *item) bool {
		if _, known := equals[a]; !known {
			equals[a] = slices.DeleteFunc(slices.Clone(g.replayed), func(b *item) bool { return !equal(a.View, b.View) })
		}
		for _, b := range equals[a] {
			if visited[b] {
				continue
			}
			visited[b] = true
			if b.partner == nil || place(b.partner) {
				link(a, b)
				return true
			}
		}
		return false
	}
	for _, a := range single(g.recorded) {
		visited = make(map[*item]bool)
		place(a)
	}
}
