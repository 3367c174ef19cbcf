package timeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/goroutine"
)

// The longest that a recorder delays an answer, an arrival or a firing. A limit
// halves each time that it is reached, and grows back when it is not.
const (
	turnTimeout = 100 * time.Millisecond
	// serviceTurnTimeout counts from the last step of another of the case's goroutines.
	serviceTurnTimeout = 16 * time.Millisecond
	// serviceDelay bounds the sum of one case's delays.
	serviceDelay = 32 * time.Millisecond
)

// serviceRestless is turnstile.restless for all cases together, so that a service
// which is never quiet soon gives the whole process no more than one look.
var serviceRestless atomic.Int32

// A turnstile makes the logged order the one that the program acts on. Of two
// answers that come within microseconds, the first to be logged need not be the first
// to have its effect. So the second waits until what the first set in motion is at rest.
type turnstile struct {
	turn chan struct{} // is full while one is passing, and guards the rest
	// restless counts the turns in a row that were given without rest.
	restless int
	delayed  time.Duration
}

// anyone is who a firing wakes. That need not be the goroutine that set the timer.
var anyone *Actor

// An activity remembers when the run's goroutines last took a step.
type activity struct {
	last           *Actor
	lastAt, before time.Time // of its latest step, and of the latest by any other
}

func (a *activity) note(g *Actor) {
	if g != a.last {
		a.last, a.before = g, a.lastAt
	}
	a.lastAt = time.Now()
}

// besides returns when a goroutine other than g last took a step.
func (a *activity) besides(g *Actor) time.Time {
	if g == a.last && g != anyone {
		return a.before
	}
	return a.lastAt
}

// takeTurn returns when it is safe to wake g, or else well before ctx's deadline.
// The caller must log its step and then call end.
func (r *Recorder) takeTurn(ctx context.Context, g *Actor) (end func()) {
	r.turn <- struct{}{}
	limit := turnTimeout
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil {
		limit = min(limit, time.Until(deadline)/4)
	}
	r.mu.Lock()
	needed, other := r.ordered && !r.ended, r.activity.besides(g)
	r.mu.Unlock()
	switch {
	case !needed:
	case r.family == nil:
		r.awaitQuiet(other, limit)
	default:
		r.awaitRest(limit)
	}
	return func() { <-r.turn }
}

func (r *Recorder) awaitRest(limit time.Duration) {
	if !r.family.AwaitRest(limit >> r.restless) {
		r.restless++
		return
	}
	r.restless = 0
	r.mu.Lock()
	defer r.mu.Unlock()
	r.burst = nil
}

// awaitQuiet is awaitRest for a service, which cannot afford to ask whose the
// running goroutines are. So it waits for the whole process, or failing that for those
// on the case's roster. Another of them took a step at the given time.
func (r *Recorder) awaitQuiet(other time.Time, limit time.Duration) {
	const mostRestless = 8
	age, restless := time.Since(other), serviceRestless.Load()
	limit = min(limit, serviceTurnTimeout-age, serviceDelay-r.delayed)
	if age >= serviceTurnTimeout || r.delayed >= serviceDelay {
		return
	}
	start := time.Now()
	if goroutine.AwaitQuiet(min(limit, serviceTurnTimeout>>restless-age)) {
		serviceRestless.Store(max(restless-1, 0))
	} else {
		serviceRestless.Store(min(restless+1, mostRestless))
		r.roster.AwaitRest(limit - time.Since(start))
	}
	r.delayed += time.Since(start)
}
