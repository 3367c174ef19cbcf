package timeline

import (
	"context"
	"slices"
	"time"
)

// maxWatched bounds the fired timers that each step checks for being taken.
const maxWatched = 64

// A timer is one that a live run has set.
type timer struct {
	Alarm
	log     Log
	actor   *Actor
	due     time.Duration // the least that the clock may say when it fires
	running bool
	last    *firing
}

// A batch is timers that fire together. Goroutines that begin with equal timers
// may get one another's on replay, so theirs form one. A service's are not delayed
// for that, but are twins, which give the same time. Any other has its own.
type batch struct {
	timers []*timer
	setter *Actor // of the first
	set    time.Time
	real   *time.Timer
	next   time.Duration // when it is to fire
	fired  bool
	twin   bool
}

// A firing is a time that was delivered, until the program is seen to take it.
type firing struct {
	log   Log
	taken func() bool // nil once that is logged, or can no longer happen
}

// Set starts a timer. Its stop function reports whether it was still running;
// it must be called before the alarm is emptied.
func (r *Recorder) Set(log Log, a Alarm) (stop func() bool) {
	g := r.enter(true)
	defer r.mu.Unlock()
	elapsed := time.Since(r.epoch)
	r.log(log, Step{What: Ask, At: elapsed})
	if g.log != nil && r.turns > 1 && !r.ended {
		g.log(Step{Seq: r.seq, What: Then, At: elapsed})
	}
	b := r.batchFor(g, a, elapsed)
	*g = Actor{log: log, turn: r.turns, saw: -1, known: g.known}
	t := &timer{Alarm: a, log: log, actor: g, due: max(r.held, 0) + a.After, running: true}
	b.timers, b.next = append(b.timers, t), elapsed+a.After
	if b.real == nil {
		b.real = time.AfterFunc(a.After, func() { r.fire(b) })
	} else {
		b.real.Reset(a.After)
	}
	return func() bool { return r.stop(t, b) }
}

func (r *Recorder) batchFor(g *Actor, a Alarm, elapsed time.Duration) *batch {
	own := &batch{setter: g, set: time.Now()}
	if g.known || g.log != nil || a.Repeat || r.ended {
		return own
	}
	burst := r.joinBurst(elapsed)
	if equal := burst.timers[a.After]; equal != nil && !equal.fired {
		equal.twin, own.twin = true, true
		if r.family != nil {
			return equal
		}
	}
	if burst.timers == nil {
		burst.timers = map[time.Duration]*batch{}
	}
	burst.timers[a.After] = own
	return own
}

func (r *Recorder) stop(t *timer, b *batch) (wasRunning bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTaken()
	if !r.logIfTaken(t.last) {
		t.last.taken = nil
	}
	wasRunning, t.running = t.running, false
	if !slices.ContainsFunc(b.timers, func(t *timer) bool { return t.running }) {
		b.real.Stop()
	}
	return wasRunning
}

func (r *Recorder) fire(b *batch) {
	defer r.takeTurn(context.Background(), b.setter, b.set)()
	r.mu.Lock()
	defer r.mu.Unlock()
	elapsed := time.Since(r.epoch)
	if elapsed < b.next {
		return // another timer joined the batch while it waited for its turn
	}
	b.fired = true
	running := slices.DeleteFunc(slices.Clone(b.timers), func(t *timer) bool { return !t.running })
	if len(running) == 0 {
		return
	}
	if b.twin {
		r.joinBurst(elapsed).readers += 2 // so that the first to read the clock does not move it
	}
	at, limit := r.held, maxAge/2
	if r.isBursting(elapsed) && r.burst.readers > 1 {
		limit = inBurst
	}
	if at < running[len(running)-1].due || elapsed-at >= limit {
		at = elapsed
	}
	for _, t := range running {
		r.deliver(t, at)
	}
	if t := running[0]; t.running {
		b.next += (elapsed - b.next).Truncate(t.After) + t.After
		t.due = r.held + 1
		b.real.Reset(b.next - elapsed)
	}
}

func (r *Recorder) deliver(t *timer, at time.Duration) {
	t.running = t.Repeat && !t.Gone()
	r.turnTo(t.actor)
	if !t.Fire(r.start.Add(at)) {
		return
	}
	r.activity.wake(nil)                      // any goroutine may receive from the timer
	if t.last != nil && t.last.taken != nil { // or there had been no room
		t.last.taken = nil
		r.log(t.log, Step{What: Take, At: at})
	}
	r.held, r.told, t.last = at, at, &firing{t.log, t.Taken}
	r.log(t.log, Step{What: Fire, At: at})
	if len(r.fired) == maxWatched {
		r.neglected = append(r.neglected, r.fired[0])
		r.fired = slices.Delete(r.fired, 0, 1)
	}
	r.fired = append(r.fired, t.last)
}

// noteTaken logs takes before whatever the program did next.
func (r *Recorder) noteTaken() { r.fired = slices.DeleteFunc(r.fired, r.logIfTaken) }

func (r *Recorder) logIfTaken(f *firing) bool {
	if f == nil || f.taken == nil {
		return true
	}
	if !f.taken() {
		return false
	}
	f.taken = nil
	r.log(f.log, Step{What: Take, At: time.Since(r.epoch)})
	return true
}
