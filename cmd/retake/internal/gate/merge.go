package gate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/verdict"
)

// Judge merges the results in dirs, judges them by these flags and the policy,
// and writes --out. How each folder was judged before does not count.
func (f *Flags) Judge(dirs []string) (*verdict.Verdict, error) {
	if _, err := f.newJudge(); err != nil { // a wrong flag comes before a missing folder
		return nil, err
	}
	m := merger{index: map[string]int{}, shards: map[verdict.Shard][]int{}, operations: map[string]int{}}
	for i, dir := range dirs {
		switch {
		case sameFile(dir, f.Out) || filepath.Base(dir) == verdict.FileName && sameFile(filepath.Dir(dir), f.Out):
			return nil, fmt.Errorf("--out would overwrite %s; give it another folder", dir)
		case sameFile(dir, f.baseline):
			return nil, fmt.Errorf("%s cannot be its own baseline; use the folder of an earlier run", dir)
		case slices.ContainsFunc(dirs[:i], func(other string) bool { return sameFile(dir, other) }):
			return nil, fmt.Errorf("%s is given twice", dir)
		}
		part, err := verdict.Load(dir)
		if errors.Is(err, verdict.ErrMissing) && len(dirs) > 1 { // the other folders are still worth a report
			summary, next, _ := strings.Cut(err.Error(), "\n")
			m.v.Problems = append(m.v.Problems, verdict.Reason{Code: verdict.ExitError, Summary: summary, Next: next})
			continue
		}
		if err != nil {
			return nil, err
		}
		m.add(dir, part, f.given())
	}
	v, err := m.finish()
	if err != nil {
		return nil, err
	}
	j, err := f.newJudge(v.Sources...)
	if err != nil {
		return nil, err
	}
	j.decide(v)
	if f.Out != "" {
		if err := save(f.Out, v); err != nil {
			return nil, fmt.Errorf("--out: %w", err)
		}
	}
	return v, nil
}

func save(dir string, v *verdict.Verdict) error {
	out, err := verdict.Create(dir)
	if err != nil {
		return err
	}
	for i := range v.Cases {
		if err := out.Store(&v.Cases[i]); err != nil {
			v.Warnings = append(v.Warnings, fmt.Sprintf("the exchanges of %s were not copied: %v", v.Cases[i].ID, err))
			v.Cases[i].DropExchanges()
		}
	}
	return out.Write(v)
}

// A merger joins the verdicts of runs that took place side by side.
type merger struct {
	v          verdict.Verdict
	index      map[string]int          // of each case in v.Cases
	shards     map[verdict.Shard][]int // the indexes seen of each split
	plans      []string
	operations map[string]int
}

func (m *merger) add(dir string, part *verdict.Verdict, flags []string) {
	v := &m.v
	v.Sources = append(v.Sources, part.Sources...)
	if v.Started.IsZero() || part.Started.Before(v.Started) {
		v.Started = part.Started
	}
	v.DurationMS = max(v.DurationMS, part.DurationMS)
	v.Incomplete = v.Incomplete || part.Incomplete
	v.Warnings = append(v.Warnings, part.Warnings...)
	for _, p := range part.Problems {
		if !slices.Contains(v.Problems, p) {
			v.Problems = append(v.Problems, p)
		}
	}
	dropped := slices.DeleteFunc(slices.Clone(part.Gate.Flags), func(flag string) bool { return slices.Contains(flags, flag) })
	if part.Result == verdict.Fail && len(dropped) > 0 {
		v.Warnings = append(v.Warnings, fmt.Sprintf("%s failed under %s, which does not apply here", dir, strings.Join(dropped, " ")))
	}
	if part.Shard != nil {
		split := verdict.Shard{Count: part.Shard.Count, Selection: part.Shard.Selection}
		m.shards[split] = append(m.shards[split], part.Shard.Index)
	} else if part.Load == nil && len(part.Problems) == 0 && !part.Incomplete &&
		!slices.ContainsFunc(part.Cases, func(r verdict.Result) bool { return ran(&r.Case) }) {
		v.Problems = append(v.Problems, verdict.Reason{Code: verdict.ExitError, Summary: dir + ": nothing ran",
			Next: "Check the packages, folders and filters of that run."})
	}
	if part.Plan != nil {
		m.plans = append(m.plans, part.Plan.ID)
		for _, item := range part.Plan.Items {
			m.operations[item.Operation] += item.Cases
		}
	}
	if part.Load != nil {
		v.Load = cmp.Or(v.Load, new(verdict.Histogram))
		v.Load.Merge(part.Load)
	}
	for _, r := range part.Cases {
		if i, ok := m.index[r.ID]; ok {
			v.Cases[i] = worse(v.Cases[i], r)
		} else {
			m.index[r.ID], v.Cases = len(v.Cases), append(v.Cases, r)
		}
	}
}

// worse joins two results of one case, as from two operating systems. A pass
// never hides a failure, nor a success an error.
func worse(a, b verdict.Result) verdict.Result {
	rank := func(r *verdict.Result) int {
		switch {
		case r.Outcome != nil && isError(r.Outcome, r.Outcome.Replayed):
			return 3
		case len(r.Findings) > 0:
			return 2
		case !r.Skipped:
			return 1
		}
		return 0
	}
	if rank(&b) > rank(&a) {
		a, b = b, a
	}
	a.Findings, a.Earlier = verdict.Union(a.Findings, b.Findings), verdict.Union(a.Earlier, b.Earlier)
	a.Attempts = max(a.Attempts, b.Attempts)
	a.Rules = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Rules, b.Rules))))
	return a
}

func (m *merger) finish() (*verdict.Verdict, error) {
	v := &m.v
	v.Sources = slices.Compact(slices.Sorted(slices.Values(v.Sources)))
	switch {
	case len(v.Sources) == 0:
		return nil, errors.New(v.Problems[0].Summary + "\n" + v.Problems[0].Next)
	case v.Load != nil && len(v.Sources) > 1:
		return nil, errors.New("a load test cannot be merged with other results; gate it on its own")
	}
	if ids := slices.Compact(slices.Sorted(slices.Values(m.plans))); len(ids) > 0 {
		v.Plan = newPlan(strings.Join(ids, "+"), m.operations)
	}
	for _, split := range slices.SortedFunc(maps.Keys(m.shards), func(a, b verdict.Shard) int {
		return cmp.Or(strings.Compare(a.Selection, b.Selection), a.Count-b.Count)
	}) {
		var missing []string
		for i := 1; i <= split.Count; i++ {
			if !slices.Contains(m.shards[split], i) {
				missing = append(missing, fmt.Sprintf("%d/%d", i, split.Count))
			}
		}
		if len(missing) == 0 {
			continue
		}
		problem := verdict.Reason{Code: verdict.ExitError, Summary: "missing shard " + some(missing, 10),
			Next: "Give retake gate the --out folder of every shard. A job that failed must still upload its folder."}
		if len(m.shards) > 1 {
			problem.Summary += " of selection " + split.Selection
			problem.Detail = "The folders come from different splits. Shards belong together only if they ran on the same cases with the same n."
		}
		v.Problems = append(v.Problems, problem)
	}
	return v, nil
}
