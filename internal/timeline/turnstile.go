package timeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/goroutine"
)

// The longest that an answer, an arrival or a firing waits, once it has the turn. A limit
// halves each time that it is reached, and grows back when it is not.
const (
	turnTimeout = 100 * time.Millisecond
	// serviceTurnTimeout counts from the step that it may race.
	serviceTurnTimeout = 16 * time.Millisecond
	// The sum of one case's delays is at most serviceDelay plus its age over serviceShare.
	serviceDelay = 32 * time.Millisecond
	serviceShare = 10
)

// A backoff is turnstile.restless for all of a service's cases together.
type backoff struct {
	most     int32
	restless atomic.Int32
}

// A service that is never quiet soon gives the whole process no more than one look. One
// whose cases compute while their answers come soon holds those for no more than 2 ms.
var processBackoff, rosterBackoff = &backoff{most: 8}, &backoff{most: 3}

// await calls wait with the limit, or less, and reports whether it saw rest.
func (b *backoff) await(wait func(time.Duration) bool, limit time.Duration) bool {
	start, restless := time.Now(), b.restless.Load()
	limit = min(limit, serviceTurnTimeout>>restless)
	rested := wait(limit)
	switch {
	case limit <= 0: // one look says nothing of how long to wait
	case rested:
		b.restless.Store(max(restless-1, 0))
	case time.Since(start) >= limit:
		b.restless.Store(min(restless+1, b.most))
	}
	return rested
}

// A turnstile makes the logged order the one that the program acts on. Of two
// answers that come within microseconds, the first to be logged need not be the first
// to have its effect. So the second waits until what the first set in motion is at rest.
type turnstile struct {
	turn chan struct{} // is full while one is passing, and guards the rest
	// restless counts the turns in a row that were given without rest.
	restless int
	delayed  time.Duration
}

// An activity remembers when the run's goroutines last took a step.
type activity struct {
	last           *Actor    // nil if it is not known
	lastAt, before time.Time // of its latest step, and of the latest by any other
	woke           time.Time // of the latest answer, arrival or firing
}

func (a *activity) note(g *Actor) {
	if g != a.last {
		a.last, a.before = g, a.lastAt
	}
	a.lastAt = time.Now()
}

func (a *activity) wake(g *Actor) {
	a.note(g)
	a.woke = a.lastAt
}

// rival returns when something was last set in motion that may race what g has awaited
// since a time. That is a step of another goroutine, or g itself being woken meanwhile.
func (a *activity) rival(g *Actor, since time.Time) time.Time {
	switch {
	case g != a.last:
		return a.lastAt
	case a.woke.After(since) && a.woke.After(a.before):
		return a.woke
	}
	return a.before
}

// takeTurn returns when it is safe to deliver what g has awaited since a time, or else
// well before ctx's deadline. The caller must log its step and then call end.
func (r *Recorder) takeTurn(ctx context.Context, g *Actor, since time.Time) (end func()) {
	latest := time.Now().Add(time.Hour)
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > 0 {
		latest = time.Now().Add(time.Until(deadline) / 4)
	}
	if !r.queue(latest) {
		r.roster.AwaitRest(0) // so that a service stops waiting for those who compute
		return func() {}
	}
	limit := min(turnTimeout, time.Until(latest))
	r.mu.Lock()
	needed, rival := r.ordered && !r.ended, r.activity.rival(g, since)
	r.mu.Unlock()
	switch {
	case !needed:
	case r.family == nil:
		r.awaitService(min(limit, serviceTurnTimeout-time.Since(rival)))
	default:
		r.awaitRest(limit)
	}
	return func() { <-r.turn }
}

// queue reports whether the caller got the turn by a time.
func (t *turnstile) queue(latest time.Time) bool {
	select {
	case t.turn <- struct{}{}:
		return true
	default: // only a turn that is taken is worth a timer
	}
	select {
	case t.turn <- struct{}{}:
		return true
	case <-time.After(time.Until(latest)):
		return false
	}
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

// awaitService is awaitRest for a service, which cannot afford to ask whose the running
// goroutines are. It waits for those on the case's roster. For the sake of any others it
// then waits for the whole process, with no more than half of the case's allowance.
func (r *Recorder) awaitService(limit time.Duration) {
	start := time.Now()
	allowance := serviceDelay + start.Sub(r.epoch)/serviceShare
	if r.delayed >= allowance {
		return
	}
	limit = min(limit, allowance-r.delayed) // with none, the look still tells the roster who has rested
	spare := min(limit, allowance/2-r.delayed)
	rested := rosterBackoff.await(r.roster.AwaitRest, limit)
	if rested && spare > 0 && !processBackoff.await(goroutine.AwaitQuiet, spare-time.Since(start)) {
		rosterBackoff.await(r.roster.AwaitRest, limit-time.Since(start)) // one of the others may have woken a member
	}
	r.delayed += time.Since(start)
}
