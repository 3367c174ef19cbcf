package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/retake/retake/cmd/retake/internal/gate"
	"github.com/retake/retake/internal/inbound"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/verdict"
)

// A Runner sends cases to a target and gives the results to the gate.
type Runner struct {
	Target  *Target
	Gate    *gate.Run
	Config  session.Config // the rules, and what to mask
	Workers int
	// Done and Failed count the requests so far, for a progress line.
	Done, Failed atomic.Int64

	mu           sync.Mutex
	strays, late map[string]int
}

// Replay sends each case once and compares what comes back. If ctx ends, it
// returns nil with the cases that it cut short left out.
func (r *Runner) Replay(ctx context.Context, cases []Case) error {
	err := r.each(ctx, func(ctx context.Context, i int) (bool, error) {
		if i >= len(cases) {
			return false, nil
		}
		result, err := r.replay(ctx, cases[i])
		if err != nil || ctx.Err() != nil {
			return false, err
		}
		if r.Done.Add(1); len(result.Findings) > 0 {
			r.Failed.Add(1)
		}
		r.Gate.Add(result)
		return true, nil
	})
	if len(r.strays) > 0 {
		r.Gate.Problem(verdict.Reason{
			Code: verdict.ExitFail, Summary: "the service refused calls that had no case: " + tally(r.strays),
			Next: "Pass the request's context down to them, and keep other clients and background work away from a replaying service.",
		})
	}
	if len(r.late) > 0 {
		r.Gate.Warn("the service refused calls made after their handler had returned: " + tally(r.late))
	}
	return err
}

// Check makes sure of the target before any case is sent.
func (r *Runner) Check(ctx context.Context) error {
	before, err := r.Target.Check(ctx)
	if err == nil && len(before.Strays) > 0 {
		r.Gate.Warn("before this run, the service refused calls that had no case: " + tally(before.Strays))
	}
	return err
}

// each has the workers call step with 0, 1, 2 and so on, until it reports that
// there is no more to do. The first error stops them all.
func (r *Runner) each(parent context.Context, step func(ctx context.Context, i int) (more bool, err error)) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range r.Workers {
		workers.Go(func() {
			for more := true; more && ctx.Err() == nil; {
				var err error
				if more, err = step(ctx, int(next.Add(1)-1)); err != nil {
					stop(err)
				}
			}
		})
	}
	if workers.Wait(); parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

const maxTallied = 20

func (r *Runner) count(handed *inbound.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add := func(total *map[string]int, counts map[string]int) {
		for subject, n := range counts {
			if *total == nil {
				*total = map[string]int{}
			}
			if len(*total) >= maxTallied && (*total)[subject] == 0 {
				subject = "other calls"
			}
			(*total)[subject] += n
		}
	}
	add(&r.strays, handed.Strays)
	add(&r.late, handed.Late)
}

func tally(counts map[string]int) string {
	var items []string
	for _, subject := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%s (%d)", subject, counts[subject]))
	}
	return strings.Join(items, ", ")
}
