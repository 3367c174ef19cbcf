package timeline

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// How old the held reading may be when the clock is read.
const (
	maxAge = 10 * time.Millisecond
	// afterAnswer is for a goroutine's first reading, and a lone one's first after a call.
	// Moving the
	// clock there keeps it from moving between that reading and the next, where
	// one more or less would change what the program sees.
	afterAnswer = time.Millisecond
	// inBurst is for while goroutines that started together are taking their
	// first readings. Replay cannot tell them apart, so they must share one. The
	// burst is over as soon as the process comes to rest.
	inBurst = 3 * maxAge
)

// maxWatched bounds the fired timers that each step checks for being taken.
const maxWatched = 64

// A Log receives the steps of one call, one timer or the clock itself.
type Log func(Step)

// A Recorder is the clock of a live run.
type Recorder struct {
	start time.Time // what the program is told
	epoch time.Time // the same moment, with a monotonic reading
	used  atomic.Bool

	mu              sync.Mutex
	clock           Log
	seq, reads, all int
	held            time.Duration
	told            time.Duration // what held was at the last read or fire step
	lastFirst       time.Duration // when a goroutine last took its first reading
	bursting        bool
	fired           []*firing
	neglected       []*firing // those beyond maxWatched
	ended           bool

	goroutines map[uint64]*goroutine
	latest     *goroutine
	turns      int        // how often latest has changed
	answered   *goroutine // the last to get an answer
	answeredAt time.Time
}

// A goroutine is what one has done since its last call or timer.
type goroutine struct {
	log      Log // of that call or timer; nil before the first
	turn     int // Recorder.turns at that time
	reads    int
	saw      time.Duration // negative until a reading is logged
	known    bool          // it has read the clock or made a call; timers alone look alike
	answered bool          // it has not read the clock since an answer
}

type firing struct {
	log   Log
	taken func() bool
}

// NewRecorder returns a clock that said start at epoch, a result of time.Now.
// Its own steps go to clock.
func NewRecorder(start, epoch time.Time, clock Log) *Recorder {
	return &Recorder{
		start: start.Round(0), epoch: epoch, clock: clock,
		held: -inBurst, told: -inBurst, lastFirst: -inBurst, goroutines: map[uint64]*goroutine{},
	}
}

// enter locks the recorder for a step of the calling goroutine.
func (r *Recorder) enter() *goroutine {
	id := goroutineID()
	r.mu.Lock()
	r.noteTaken()
	if r.goroutines[id] == nil {
		r.goroutines[id] = &goroutine{turn: r.turns + 1}
	}
	r.turnTo(r.goroutines[id])
	return r.latest
}

func (r *Recorder) turnTo(g *goroutine) {
	if g != r.latest {
		r.latest = g
		r.turns++
	}
}

// Now reads the clock.
func (r *Recorder) Now() time.Time {
	r.used.Store(true)
	g := r.enter()
	isNew := !g.known
	g.known = true
	now := r.start.Add(r.read(g, isNew))
	if r.mu.Unlock(); isNew {
		runtime.Gosched() // to those that started with it
	}
	return now
}

func (r *Recorder) read(g *goroutine, isNew bool) time.Duration {
	elapsed, limit, alone := time.Since(r.epoch), maxAge, g.turn == r.turns
	switch {
	case r.bursting:
		limit = inBurst
	case isNew && elapsed-r.lastFirst < maxAge && !r.ended:
		limit, r.bursting = inBurst, true
		go r.endBurst()
	case isNew, g.answered && alone:
		limit = afterAnswer
	}
	if isNew {
		r.lastFirst = elapsed
	}
	if elapsed-r.held >= limit {
		r.held = elapsed
	}
	g.answered = false
	g.reads++
	r.all++
	if g.log != nil && !alone {
		if g.saw != r.held && !r.ended {
			g.saw = r.held
			g.log(Step{r.seq, Saw, g.reads, r.held})
		}
	} else if r.reads++; r.told != r.held {
		r.told = r.held
		r.log(r.clock, Read, r.held)
	}
	return r.held
}

func (r *Recorder) endBurst() {
	awaitIdle(inBurst)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bursting = false
}

// InUse reports whether the program has used the clock. Until then no steps are needed.
func (r *Recorder) InUse() bool { return r.used.Load() }

// Mark logs the asking or the answering of a call, on the goroutine that made it.
func (r *Recorder) Mark(log Log, what string) {
	g := r.enter()
	defer r.mu.Unlock()
	r.log(log, what, time.Since(r.epoch))
	if what == Ask {
		g.turn = r.turns
	} else {
		r.answered, r.answeredAt = g, time.Now()
	}
	*g = goroutine{log: log, turn: g.turn, saw: -1, known: true, answered: what == Answer}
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
func (r *Recorder) noteTaken() { r.fired = slices.DeleteFunc(r.fired, r.logIfTaken) }

func (r *Recorder) logIfTaken(f *firing) bool {
	if f == nil || f.taken == nil {
		return true
	}
	if !f.taken() {
		return false
	}
	f.taken = nil
	r.log(f.log, Take, time.Since(r.epoch))
	return true
}

// Set starts a timer. Its stop function reports whether it was still running;
// it must be called before the alarm is emptied.
func (r *Recorder) Set(log Log, a Alarm) (stop func() bool) {
	r.used.Store(true)
	g := r.enter()
	defer r.mu.Unlock()
	next := time.Since(r.epoch)
	if r.log(log, Ask, next); g.log != nil && r.turns > 1 && !r.ended {
		g.log(Step{r.seq, Then, 0, next})
	}
	*g = goroutine{log: log, turn: r.turns, saw: -1, known: g.known}
	next += a.After
	due, running := max(r.held, 0)+a.After, true
	var last *firing
	var timer *time.Timer
	timer = time.AfterFunc(a.After, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.letAnswersArrive(g); !running {
			return
		}
		r.noteTaken()
		r.turnTo(g)
		elapsed, at := time.Since(r.epoch), r.held
		limit := maxAge / 2
		if r.bursting || !g.known && elapsed-r.lastFirst < maxAge {
			limit = inBurst
		}
		if at < due || elapsed-at >= limit {
			at = elapsed
		}
		if a.Fire(r.start.Add(at)) {
			if last != nil && last.taken != nil { // or there had been no room
				last.taken = nil
				r.log(log, Take, elapsed)
			}
			r.held, r.told, last = at, at, &firing{log, a.Taken}
			r.log(log, Fire, at)
			r.watch(last)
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
		if r.noteTaken(); !r.logIfTaken(last) {
			last.taken = nil
		}
		was := running
		running = false
		timer.Stop()
		return was
	}
}

// letAnswersArrive delays g's timer while another goroutine's answer may be on
// its way to a select. Replay lets it arrive first; see settler.
func (r *Recorder) letAnswersArrive(g *goroutine) {
	var waitedFor time.Time
	for start := time.Now(); r.answered != g && r.answeredAt.After(waitedFor) && !r.ended; {
		left := maxAge - max(time.Since(start), time.Since(r.answeredAt))
		if left <= 0 {
			return
		}
		waitedFor = r.answeredAt
		r.mu.Unlock()
		awaitIdle(left)
		r.mu.Lock()
	}
}

func (r *Recorder) watch(f *firing) {
	if len(r.fired) == maxWatched {
		r.neglected = append(r.neglected, r.fired[0])
		r.fired = slices.Delete(r.fired, 0, 1)
	}
	r.fired = append(r.fired, f)
}

// End stops the logging. The clock and its timers go on working.
func (r *Recorder) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.InUse() {
		r.fired = append(r.neglected, r.fired...)
		r.noteTaken()
		r.reads = r.all
		r.log(r.clock, End, time.Since(r.epoch))
	}
	r.ended, r.fired, r.neglected = true, nil, nil
}
