package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/retake/retake/internal/printable"
	"github.com/retake/retake/internal/tree"
	"github.com/retake/retake/internal/verdict"
)

// Bounds on the trees of one case.
const (
	shownExchanges = 8
	shownRows      = 150
	shownSiblings  = 8 // equal members or items in a row
)

// A diffTree is one exchange, recorded and replayed side by side.
type diffTree struct {
	Subject string `json:"subject"`
	Rows    []row  `json:"rows"`
}

// A row is one node. Its children are the deeper rows that follow it.
type row struct {
	Depth    int    `json:"depth"`
	Name     string `json:"name"`
	Recorded string `json:"recorded,omitempty"`
	Replayed string `json:"replayed,omitempty"`
	// Mark is empty for equal sides, "branch" above a difference, "differs" for
	// one that a finding names, and "tolerated" for any other.
	Mark string `json:"mark,omitempty"`
}

// A side is a node on one side, which may lack it.
type side struct {
	value   tree.Value
	present bool
}

func parseSide(doc json.RawMessage) side {
	if len(doc) == 0 {
		return side{}
	}
	value, err := tree.Parse(doc)
	if err != nil {
		value = string(doc)
	}
	return side{value, true}
}

func (s side) String() string {
	if !s.present {
		return ""
	}
	return string(tree.Marshal(s.value))
}

// diffTrees lays out the exchanges whose sides differ, those with findings first.
func diffTrees(exchanges []verdict.Exchange, findings []verdict.Finding) []diffTree {
	var named, others []diffTree
	for _, e := range exchanges {
		recorded, replayed := parseSide(e.Recorded), parseSide(e.Replayed)
		if recorded.String() == replayed.String() || len(named) == shownExchanges {
			continue
		}
		b := builder{exact: true}
		subject := slices.ContainsFunc(findings, func(f verdict.Finding) bool { return f.Subject == e.Subject })
		for _, f := range findings {
			if subject && f.Subject != e.Subject {
				continue
			}
			b.exact = b.exact && len(f.Differences) > 0
			for _, d := range f.Differences {
				path := d.Path
				if array, _, keyed := strings.Cut(path, "[?"); keyed {
					path = array // rows pair items by position
				}
				b.paths = append(b.paths, path)
			}
		}
		b.children(0, "$", recorded, replayed)
		if b.left > 0 {
			b.rows = append(b.rows, row{Name: fmt.Sprintf("… %d more rows", b.left)})
		}
		if t := (diffTree{printable.Line(e.Subject), b.rows}); subject {
			named = append(named, t)
		} else {
			others = append(others, t)
		}
	}
	all := append(named, others...)
	return all[:min(len(all), shownExchanges)]
}

type builder struct {
	paths []string // of the findings' differences
	exact bool     // every finding has differences, so any other is tolerated
	rows  []row
	left  int
}

type child struct {
	step               tree.Step
	recorded, replayed side
}

// pair matches the members or items of two containers of one type. At the root,
// one of them may be absent.
func pair(a, b side) (children []child, ok bool) {
	objectA, isObjectA := a.value.(map[string]any)
	objectB, isObjectB := b.value.(map[string]any)
	arrayA, isArrayA := a.value.([]any)
	arrayB, isArrayB := b.value.([]any)
	switch {
	case (isObjectA || !a.present) && (isObjectB || !b.present):
		names := slices.AppendSeq(slices.Collect(maps.Keys(objectA)), maps.Keys(objectB))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			c := child{step: tree.Step{Name: name}}
			c.recorded.value, c.recorded.present = objectA[name]
			c.replayed.value, c.replayed.present = objectB[name]
			children = append(children, c)
		}
	case isArrayA && isArrayB:
		item := func(items []any, i int) side {
			if i < len(items) {
				return side{items[i], true}
			}
			return side{}
		}
		for i := range max(len(arrayA), len(arrayB)) {
			children = append(children, child{tree.Step{Index: i, IsItem: true}, item(arrayA, i), item(arrayB, i)})
		}
	}
	return children, len(children) > 0
}

// children adds the rows below a node whose sides differ.
func (b *builder) children(depth int, path string, recorded, replayed side) {
	children, ok := pair(recorded, replayed)
	if !ok {
		b.leaf(depth, "$", path, recorded.String(), replayed.String())
		return
	}
	equal := 0
	flush := func() {
		if equal > shownSiblings {
			b.add(row{Depth: depth, Name: fmt.Sprintf("… %d more the same", equal-shownSiblings)})
		}
		equal = 0
	}
	for _, c := range children {
		name, at := c.step.Name, path+c.step.String()
		if c.step.IsItem {
			name = c.step.String()
		}
		left, right := c.recorded.String(), c.replayed.String()
		if left == right {
			if equal++; equal <= shownSiblings {
				b.leaf(depth, name, at, left, right)
			}
			continue
		}
		flush()
		if _, ok := pair(c.recorded, c.replayed); ok {
			b.add(row{Depth: depth, Name: name, Mark: "branch"})
			b.children(depth+1, at, c.recorded, c.replayed)
		} else {
			b.leaf(depth, name, at, left, right)
		}
	}
	flush()
}

func (b *builder) leaf(depth int, name, path, recorded, replayed string) {
	r := row{Depth: depth, Name: name}
	if recorded == replayed {
		r.Recorded = printable.Clip(recorded, 60)
		r.Replayed = r.Recorded
	} else {
		r.Recorded, r.Replayed = verdict.Excerpts(recorded, replayed)
		r.Mark = "differs"
		if b.exact && !slices.ContainsFunc(b.paths, func(p string) bool { return within(p, path) || within(path, p) }) {
			r.Mark = "tolerated"
		}
	}
	b.add(r)
}

// add keeps room past the bound for the rows that matter most.
func (b *builder) add(r row) {
	if len(b.rows) >= 2*shownRows || len(b.rows) >= shownRows && r.Mark != "differs" && r.Mark != "branch" {
		b.left++
		return
	}
	r.Name, r.Recorded, r.Replayed = printable.Line(printable.Clip(r.Name, 80)), printable.Line(r.Recorded), printable.Line(r.Replayed)
	b.rows = append(b.rows, r)
}

// within reports whether path is outer or below it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
