package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// loadCollected works out the current results among the files that any number
// of test processes wrote:
//
//   - For each test, the last process that ran it counts.
//   - Within that process (-count=2), any failure fails the case.
//   - A failure in an earlier process with the same executable and recording
//     makes a pass flaky.
//   - A test that the package's latest executable did not run is stale: its
//     pass is dropped and its failure stands.
func loadCollected(files []string) (*Verdict, error) {
	entries := make([]entry, len(files))
	for i, file := range files {
		e := &entries[i]
		if err := readVersioned(file, e); err != nil {
			return nil, err
		}
		if e.Case.ID == "" || e.Process == "" {
			return nil, fmt.Errorf("%s: not a test's result; empty the folder and run the tests again", file)
		}
		if len(e.Case.Exchanges) > 0 {
			e.file, e.Case.Exchanges = file, nil
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Time.Compare(b.Time) })

	type test struct{ pkg, name string }
	ofPackage, latestProcess, byID := map[string]entry{}, map[test]string{}, map[string][]entry{}
	for _, e := range entries {
		ofPackage[e.Case.Package] = e
		latestProcess[test{e.Case.Package, cmp.Or(e.Case.Test, e.Case.ID)}] = e.Process
		byID[e.Case.ID] = append(byID[e.Case.ID], e)
	}

	v := &Verdict{Version: Version, Sources: []Source{FromGoTest}}
	var times []time.Time
	stale := 0
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		last := byID[id][len(byID[id])-1]
		if last.Process != latestProcess[test{last.Case.Package, cmp.Or(last.Case.Test, id)}] {
			continue // the test ran again without this session
		}
		r := settle(byID[id], last)
		if last.Build != ofPackage[r.Package].Build {
			if len(r.Findings) == 0 {
				stale++
				continue
			}
			r.Notes = append(r.Notes, Finding{Kind: Problem, Summary: "this result is from an earlier build of " + r.Package,
				Next: "Run the test again. If it no longer exists, empty the folder first."})
		}
		v.Cases = append(v.Cases, r)
		times = append(times, last.Time.Add(-time.Duration(r.LatencyMS*float64(time.Millisecond))), last.Time)
	}
	dir := filepath.Dir(filepath.Dir(files[0]))
	maps.DeleteFunc(ofPackage, func(_ string, e entry) bool { return e.Parent == entries[len(entries)-1].Parent })
	if len(ofPackage) > 0 {
		v.Warnings = append(v.Warnings, fmt.Sprintf("%s has results from an earlier go test command for %s; if they are stale, empty it and run the tests again",
			dir, strings.Join(slices.Sorted(maps.Keys(ofPackage)), ", ")))
	}
	if stale > 0 {
		v.Warnings = append(v.Warnings, fmt.Sprintf("left out %d of the results in %s, which passed in an earlier build only", stale, dir))
	}
	if len(times) > 0 {
		v.Started = slices.MinFunc(times, time.Time.Compare)
		v.DurationMS = Milliseconds(slices.MaxFunc(times, time.Time.Compare).Sub(v.Started))
	}
	return v, nil
}

// settle folds the entries of one case, oldest first, into its result.
func settle(entries []entry, last entry) Result {
	r := Result{Case: last.Case}
	var findings, earlier []Finding
	processes := map[string]bool{}
	open, skipped := 0, false
	for _, e := range entries {
		switch {
		case e.Process == last.Process && e.Begun:
			open++
		case e.Process == last.Process:
			open--
			skipped = skipped || e.Case.Skipped
			if len(findings) == 0 {
				r.Case, r.collected = e.Case, e.file
			}
			findings = Union(findings, e.Case.Findings)
		case e.Build == last.Build && e.Case.Digest == last.Case.Digest && !e.Begun:
			processes[e.Process] = true
			earlier = Union(earlier, e.Case.Findings)
		}
	}
	if open > 0 {
		findings = append(findings, Finding{Kind: Problem, Summary: cmp.Or(r.Test, r.ID) + " started but left no result",
			Next: "The test process timed out, exited or was killed. See the output of go test."})
	}
	r.Findings, r.Skipped = findings, skipped
	switch {
	case len(earlier) == 0 || len(findings) > 0:
	case skipped: // a skip is not a pass
		r.Findings = earlier
	default:
		r.Earlier, r.Attempts = earlier, len(processes)+1
	}
	return r
}

// Union returns the findings of two runs of one case, with those that both
// have listed once.
func Union(first, second []Finding) []Finding {
	key := func(f Finding) string {
		return strings.Join([]string{string(f.Kind), f.Subject, Stable(f.Summary), Stable(f.Detail), fmt.Sprint(f.Differences, f.Repeats)}, "\x00")
	}
	have := map[string]int{}
	for _, f := range first {
		have[key(f)]++
	}
	all := slices.Clone(first)
	for _, f := range second {
		k := key(f)
		if have[k]--; have[k] < 0 {
			all = append(all, f)
		}
	}
	return all
}

// Milliseconds converts d to the unit of verdicts.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
