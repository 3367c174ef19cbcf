// Package report renders a verdict for a terminal, as JUnit XML, as Markdown
// and as an HTML page. Recorded text stays text in each of them.
package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/retake/retake/internal/printable"
	"github.com/retake/retake/internal/verdict"
)

// Bounds on a summary.
const (
	shownCases  = 20 // of each status
	shownOutput = 2000
)

// Text writes the summary for a terminal. The result comes last.
func Text(w io.Writer, v *verdict.Verdict) {
	count := v.Count()
	for _, status := range verdict.Statuses() {
		if status == verdict.Passed || status == verdict.Skipped {
			continue
		}
		label := strings.ToUpper(string(status))
		for i, r := range withStatus(v, status) {
			if i == shownCases {
				fmt.Fprintf(w, "%s and %d more: run retake report on the --out folder\n", label, count[status]-i)
				break
			}
			fmt.Fprintf(w, "%s %s\n", label, printable.Line(headline(r)))
			if findings := evidence(r); len(findings) > 0 && (status.Blocks() || status == verdict.Flaky) {
				fmt.Fprintln(w, indent(verdict.Describe(findings), "  "))
				if r.Output != "" {
					fmt.Fprintf(w, "  output:\n%s\n", indent(printable.Text(printable.Clip(r.Output, shownOutput)), "      "))
				}
			}
		}
	}
	if notes := distinctNotes(v); len(notes) > 0 {
		fmt.Fprintf(w, "notes:\n%s\n", indent(verdict.Describe(notes), "  "))
	}
	for _, warning := range v.Warnings {
		fmt.Fprintf(w, "warning: %s\n", printable.Line(warning))
	}
	for _, reason := range v.Gate.Reasons {
		fmt.Fprintf(w, "blocked: %s\n", reason)
	}
	if v.Plan != nil {
		fmt.Fprintf(w, "plan %s: %s\n", printable.Line(v.Plan.ID), printable.Count(len(v.Plan.Items), "operation"))
	}
	if l := v.Metrics.Latency; l != nil && (v.Load != nil || v.Plan != nil) {
		fmt.Fprintf(w, "latency in ms: %s; %.1f requests per second\n", latencyLine(l), v.Metrics.Requests.PerSecond)
	}
	fmt.Fprintf(w, "%s: %s (%s)\n", strings.ToUpper(v.Result), tally(v), exitLine(v))
}

func withStatus(v *verdict.Verdict, status verdict.Status) []*verdict.Result {
	var results []*verdict.Result
	for i := range v.Cases {
		if v.Cases[i].Status == status {
			results = append(results, &v.Cases[i])
		}
	}
	return results
}

// evidence returns the findings behind the status of r.
func evidence(r *verdict.Result) []verdict.Finding {
	if r.Status == verdict.Flaky {
		return r.Earlier
	}
	return r.Findings
}

func headline(r *verdict.Result) string {
	if r.Why == "" {
		return r.ID
	}
	return r.ID + ": " + r.Why
}

// distinctNotes lists each note once for all cases.
func distinctNotes(v *verdict.Verdict) []verdict.Finding {
	var notes []verdict.Finding
	index := map[string]int{}
	for i := range v.Cases {
		for _, note := range v.Cases[i].Notes {
			key := fmt.Sprint(note.Summary, note.Differences)
			if at, ok := index[key]; ok {
				notes[at].Repeats += 1 + note.Repeats
			} else {
				index[key], notes = len(notes), append(notes, note)
			}
		}
	}
	return notes
}

// tally counts the cases by status, or a load test's requests.
func tally(v *verdict.Verdict) string {
	if r := v.Metrics.Requests; v.Load != nil {
		return fmt.Sprintf("%s, %d with no response", printable.Count(r.Total, "request"), r.Failed)
	}
	parts, count := []string{printable.Count(len(v.Cases), "case")}, v.Count()
	for _, status := range verdict.Statuses() {
		if n := count[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status))
		}
	}
	if v.Shard != nil {
		parts = append(parts, fmt.Sprintf("in shard %d/%d", v.Shard.Index, v.Shard.Count))
	}
	return strings.Join(parts, ", ")
}

func exitLine(v *verdict.Verdict) string {
	if v.Result == verdict.Fail && v.Gate.ExitCode == verdict.ExitPass {
		return "exit 0 under --report-only"
	}
	return fmt.Sprintf("exit %d", v.Gate.ExitCode)
}

func latencyLine(l *verdict.Latency) string {
	return fmt.Sprintf("min %.2f, avg %.2f, p50 %.2f, p75 %.2f, p90 %.2f, p95 %.2f, p99 %.2f, max %.2f",
		l.Min, l.Avg, l.P50, l.P75, l.P90, l.P95, l.P99, l.Max)
}

func indent(text, prefix string) string { return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) }
