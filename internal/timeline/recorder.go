package timeline

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The held reading is replaced at maxAge, or at half that after a pause. Moving
// it in pauses keeps goroutines that start together on one reading.
const (
	maxAge = 10 * time.Millisecond
	pause  = time.Millisecond
	// maxWatched bounds the fired timers that are watched for being taken.
	maxWatched = 64
)

// A Log receives the steps of one call, one timer or the clock itself.
type Log func(Step)

// A Recorder is the clock of a live run.
type Recorder struct {
	start time.Time // what the program is told
	epoch time.Time // the same moment, with a monotonic reading
	used  atomic.Bool

	mu             sync.Mutex
	clock          Log
	seq, reads     int
	held, lastRead time.Duration
	fired          []firing
	ended          bool
}

type firing struct {
	log   Log
	taken func() bool
}

// NewRecorder returns a clock that starts at start, which must be now. Its own
// steps go to clock.
func NewRecorder(start time.Time, clock Log) *Recorder {
	return &Recorder{start: start.Round(0), epoch: time.Now(), clock: clock, held: -maxAge}
}

// Now reads the clock.
func (r *Recorder) Now() time.Time {
	r.used.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTaken()
	r.reads++
	elapsed := time.Since(r.epoch)
	if r.isStale(elapsed) {
		r.held = elapsed
		r.log(r.clock, Read, elapsed)
	}
	r.lastRead = elapsed
	return r.start.Add(r.held)
}

func (r *Recorder) isStale(elapsed time.Duration) bool {
	age := elapsed - r.held
	return age >= maxAge || age >= maxAge/2 && elapsed-r.lastRead >= pause
}

// InUse reports whether the program has used the clock. Until then no steps are needed.
func (r *Recorder) InUse() bool { return r.used.Load() }

// Mark logs the asking or the answering of a call.
func (r *Recorder) Mark(log Log, what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTaken()
	r.log(log, what, time.Since(r.epoch))
}

func (r *Recorder) log(log Log, what string, at time.Duration) {
	if r.seq++; !r.ended {
		log(Step{r.seq, what, r.reads, at})
	}
	if resetsReads(what) {
		r.reads = 0
	}
}

// noteTaken logs takes before whatever the program did next.
func (r *Recorder) noteTaken() {
	r.fired = slices.DeleteFunc(r.fired, func(f firing) bool {
		taken := f.taken()
		if taken {
			r.log(f.log, Take, time.Since(r.epoch))
		}
		return taken
	})
}

// Set starts a timer. Its stop function reports whether it was still running;
// it must be called before the alarm is emptied.
func (r *Recorder) Set(log Log, a Alarm) (stop func() bool) {
	r.used.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteTaken()
	next := time.Since(r.epoch)
	r.log(log, Ask, next)
	next += a.After
	due, running := max(r.held, 0)+a.After, true
	stopped := false
	var timer *time.Timer
	timer = time.AfterFunc(a.After, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !running {
			return
		}
		r.noteTaken()
		elapsed, at := time.Since(r.epoch), r.held
		if at < due || r.isStale(elapsed) {
			at = elapsed
		}
		if a.Fire(r.start.Add(at)) {
			r.held, r.lastRead = at, elapsed
			r.log(log, Fire, at)
			r.watch(firing{log, func() bool { return !stopped && a.Taken() }})
		}
		if running = a.Repeat; running {
			next += (elapsed - next).Truncate(a.After) + a.After
			due = r.held + 1
			timer.Reset(next - elapsed)
		}
	})
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.noteTaken()
		was := running
		running, stopped = false, true
		timer.Stop()
		return was
	}
}

func (r *Recorder) watch(f firing) {
	if len(r.fired) == maxWatched {
		r.fired = slices.Delete(r.fired, 0, 1)
	}
	r.fired = append(r.fired, f)
}

// End stops the logging. The clock and its timers go on working.
func (r *Recorder) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.InUse() {
		r.noteTaken()
		r.log(r.clock, End, time.Since(r.epoch))
	}
	r.ended = true
}
