package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/printable"
	"github.com/retake/retake/internal/tree"
	"github.com/retake/retake/internal/verdict"
)

// A group is the cases that have one status for one cause.
type group struct {
	cause
	Status verdict.Status `json:"status"`
	// Rule is the policy text that would quiet the cause, if there is one.
	Rule  string `json:"rule,omitempty"`
	Cases []int  `json:"cases"` // indexes into the verdict's cases
}

// A cause is a kind of finding at one path, or with one message.
type cause struct {
	Kind  verdict.Kind `json:"kind,omitempty"`
	Title string       `json:"title"`
	path  string
}

// causesPerCase keeps a wholly changed body from making a group of every field.
const causesPerCase = 10

// groupByCause returns the groups, the most urgent and then the largest first.
// A case with several causes is in several groups.
func groupByCause(v *verdict.Verdict) []*group {
	type key struct {
		cause
		status verdict.Status
	}
	var groups []*group
	index := map[key]*group{}
	for i := range v.Cases {
		r := &v.Cases[i]
		for _, c := range causes(r) {
			g := index[key{c, r.Status}]
			if g == nil {
				g = &group{cause: c, Status: r.Status, Rule: ruleFor(c)}
				groups, index[key{c, r.Status}] = append(groups, g), g
			}
			g.Cases = append(g.Cases, i)
		}
	}
	order := verdict.Statuses()
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(slices.Index(order, a.Status)-slices.Index(order, b.Status), len(b.Cases)-len(a.Cases))
	})
	return groups
}

var (
	numbers = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b\d+\b`)
	// Quoted names are matched so that an index inside one is left alone.
	pathParts = regexp.MustCompile(`\[\?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\[[^\]]*\]|[^\]])*\]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\[\d+\]`)
)

func causes(r *verdict.Result) []cause {
	switch findings := evidence(r); {
	case r.Status == verdict.Fixed || r.Status == verdict.NotFixed:
		return []cause{{Title: title(r.Why)}}
	case r.Status == verdict.Passed || len(findings) == 0:
		return []cause{{Title: "no divergence"}}
	}
	var all []cause
	for _, f := range evidence(r) {
		add := func(c cause) {
			// Every finding gets a group, however many the ones before it made.
			room := len(all) < causesPerCase || !slices.ContainsFunc(all, func(o cause) bool { return o.Kind == c.Kind })
			if room && !slices.Contains(all, c) {
				all = append(all, c)
			}
		}
		for _, d := range f.Differences {
			if f.Kind == verdict.ChangedStatus {
				add(cause{Kind: f.Kind, Title: title(d.Recorded + " → " + d.Replayed)})
			} else {
				path := everyItem(d.Path)
				add(cause{f.Kind, title(path), path})
			}
		}
		switch {
		case len(f.Differences) > 0:
		case f.Kind == verdict.ChangedStatus && r.Outcome != nil:
			add(cause{Kind: f.Kind, Title: fmt.Sprintf("%d → %d", r.Outcome.Recorded, r.Outcome.Replayed)})
		case f.Kind == verdict.TestFailed && f.Detail != "":
			add(cause{Kind: f.Kind, Title: title(verdict.Stable(f.Detail))})
		default:
			add(cause{Kind: f.Kind, Title: title(numbers.ReplaceAllString(verdict.Stable(f.Summary), "N"))})
		}
	}
	return all
}

func title(text string) string {
	return printable.Line(printable.Clip(strings.Join(strings.Fields(text), " "), 200))
}

// everyItem widens a path from single array items to all of them.
func everyItem(path string) string {
	return pathParts.ReplaceAllStringFunc(path, func(part string) string {
		if part[0] == '[' {
			return "[*]"
		}
		return part
	})
}

// ruleFor returns an entry for retake.yaml that ignores the cause.
func ruleFor(c cause) string {
	if _, err := tree.ParsePath(c.path); err != nil || c.path == "$" {
		return ""
	}
	words := strings.FieldsFunc(c.path, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
	})
	name := strings.Join(append([]string{"ignore"}, words[max(len(words)-2, 0):]...), "-")
	return fmt.Sprintf("rules:\n  - name: %s\n    ignore: [%s]", name[:min(len(name), 60)], strconv.Quote(c.path))
}
