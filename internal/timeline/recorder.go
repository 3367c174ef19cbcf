package timeline

import (
	"context"
	"sync"
	"time"

	"github.com/retake/retake/internal/goroutine"
)

// How old the held reading may be when the clock is read.
const (
	maxAge = 10 * time.Millisecond
	// afterAnswer is for a goroutine's first reading, and a lone one's first after
	// a call. Moving the clock there keeps it from moving between that reading and
	// the next, where one more or less would change what the program sees.
	afterAnswer = time.Millisecond
	// inBurst is for while goroutines that started together take their first
	// readings. Replay cannot tell them apart, so they must share one.
	inBurst = 3 * maxAge
	// inPreciseBurst is for outside a service, where a burst is over at the first rest.
	inPreciseBurst = 100 * time.Millisecond
)

// A Log receives the steps of one call, one timer or the clock itself.
type Log func(Step)

// A Recorder is the clock of a live run, and logs its order. Calls that the
// run's own goroutine makes in turn, before any use of the clock, need no steps.
type Recorder struct {
	start time.Time // what the program is told
	epoch time.Time // the same moment, with a monotonic reading
	clock Log

	family  *goroutine.Family // nil for a service's case
	roster  *goroutine.Roster // stands in for it there
	starter goroutine.ID
	turnstile

	mu              sync.Mutex
	used, ordered   bool     // the clock has been used; steps are being logged
	unlogged        []func() // the steps of the last call, until they are needed
	seq, reads, all int
	arrivals        int
	held            time.Duration
	told            time.Duration // what held was at the last read or fire step
	burst           *burst        // nil between two
	fired           []*firing
	neglected       []*firing // those beyond maxWatched
	ended           bool

	actors   map[goroutine.ID]*Actor
	latest   *Actor
	turns    int // how often latest has changed
	activity activity
}

// A burst is a time in which new goroutines first use the clock.
type burst struct {
	last    time.Duration // when the latest of them did
	readers int
	timers  map[time.Duration]*batch // that they set, by duration
}

// An Actor is a goroutine of the run, and what it has done since its last call or timer.
type Actor struct {
	log      Log // of that call or timer; nil before the first
	turn     int // Recorder.turns at that time
	seq      int // of its last answer
	reads    int
	saw      time.Duration // negative until a reading is logged
	known    bool          // it has read the clock or made a call; timers alone look alike
	answered bool          // it has not read the clock since an answer
}

// NewRecorder returns a clock that said start at epoch, a result of time.Now.
// Its own steps go to clock. One for a service never stops the world to see who is
// at work, and delays the program less; see turnstile.
func NewRecorder(start, epoch time.Time, clock Log, service bool) *Recorder {
	r := &Recorder{start: start.Round(0), epoch: epoch, clock: clock, held: -inPreciseBurst, told: -inPreciseBurst, actors: map[goroutine.ID]*Actor{}}
	r.turn = make(chan struct{}, 1)
	if service {
		r.roster = goroutine.NewRoster()
	} else {
		r.family = new(goroutine.Family)
	}
	r.starter = r.caller()
	r.roster.Sign()
	return r
}

func (r *Recorder) caller() goroutine.ID {
	if r.family == nil {
		return goroutine.Current()
	}
	return r.family.Join()
}

// Roster returns the goroutines that a service waits for, or nil outside one. Those that
// take a step are on it; add those that a timer wakes.
func (r *Recorder) Roster() *goroutine.Roster { return r.roster }

// enter locks the recorder for a step of the calling goroutine.
func (r *Recorder) enter(usesClock bool) *Actor {
	id := r.caller()
	r.mu.Lock()
	if r.turns == 0 && id != r.starter { // which may have started more than this one
		r.turnTo(&Actor{})
	}
	g := r.actors[id]
	if g == nil {
		g = &Actor{turn: r.turns + 1}
		if !r.ended {
			r.actors[id] = g
			r.roster.Sign()
		}
	}
	r.used = r.used || usesClock
	r.turnTo(g)
	return g
}

func (r *Recorder) turnTo(g *Actor) {
	if g != r.latest {
		r.latest = g
		r.turns++
	}
	r.activity.note(g)
	if !r.ordered && (r.used || r.turns > 1) {
		r.ordered = true
		if r.turns == 1 { // that call is over, and nothing can have overlapped it
			r.unlogged, r.seq = nil, 0
		}
		for _, log := range r.unlogged {
			log()
		}
		r.unlogged = nil
	}
	r.noteTaken()
}

// number gives a step the next place in the order.
func (r *Recorder) number(step Step) Step {
	r.seq++
	step.Seq, step.Reads = r.seq, r.reads
	if resetsReads(step.What) {
		r.reads = 0
	}
	return step
}

func (r *Recorder) log(log Log, step Step) {
	step = r.number(step)
	switch {
	case r.ended:
	case r.ordered:
		log(step)
	default:
		r.unlogged = append(r.unlogged, func() { log(step) })
	}
}

// Now reads the clock.
func (r *Recorder) Now() time.Time {
	g := r.enter(true)
	defer r.mu.Unlock()
	elapsed, alone := time.Since(r.epoch), g.turn == r.turns
	if elapsed-r.held >= r.ageLimit(g, elapsed, alone) {
		r.held = elapsed
	}
	g.known, g.answered = true, false
	g.reads++
	r.all++
	if g.log == nil || alone {
		r.reads++
		if r.told != r.held {
			r.told = r.held
			r.log(r.clock, Step{What: Read, At: r.held})
		}
	} else if g.saw != r.held && !r.ended {
		g.saw = r.held
		g.log(Step{Seq: r.seq, What: Saw, Reads: g.reads, At: r.held})
	}
	return r.start.Add(r.held)
}

// ageLimit returns how old a reading g may be given.
func (r *Recorder) ageLimit(g *Actor, elapsed time.Duration, alone bool) time.Duration {
	if !g.known {
		b := r.joinBurst(elapsed)
		b.readers++
		switch {
		case b.readers == 1:
			return afterAnswer
		case r.family != nil:
			return inPreciseBurst
		}
	}
	switch {
	case r.isBursting(elapsed) && r.burst.readers > 1:
		return inBurst
	case g.answered && alone:
		return afterAnswer
	}
	return maxAge
}

func (r *Recorder) isBursting(elapsed time.Duration) bool {
	return r.burst != nil && (r.family != nil || elapsed-r.burst.last < inBurst)
}

// joinBurst returns the burst that is going on, or a new one.
func (r *Recorder) joinBurst(elapsed time.Duration) *burst {
	if !r.isBursting(elapsed) {
		r.burst = &burst{}
		if r.family != nil && !r.ended {
			go r.endBurst(r.burst)
		}
	}
	r.burst.last = elapsed
	return r.burst
}

func (r *Recorder) endBurst(b *burst) {
	r.family.AwaitRest(inPreciseBurst)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.burst == b {
		r.burst = nil
	}
}

// Ask logs a call of the calling goroutine, which it returns for Answer.
func (r *Recorder) Ask(log Log) *Actor {
	g := r.enter(false)
	defer r.mu.Unlock()
	if !r.ordered {
		r.unlogged, r.seq = r.unlogged[:0], 0
	}
	r.log(log, Step{What: Ask, At: time.Since(r.epoch)})
	*g = Actor{log: log, turn: r.turns, saw: -1, known: true}
	return g
}

// Answer logs that g's call returns. It reports false if the run has ended.
func (r *Recorder) Answer(ctx context.Context, g *Actor, log Log) bool {
	defer r.takeTurn(ctx, g, time.Now())()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.turnTo(g)
	r.activity.wake(g)
	r.log(log, Step{What: Answer, At: time.Since(r.epoch)})
	*g = Actor{log: log, turn: g.turn, seq: r.seq, saw: -1, known: true, answered: true}
	return !r.ended
}

// A Mark is the moment at which the program began to wait for more of an answer.
type Mark struct {
	seq, arrivals int
	time          time.Time
}

// Mark returns the present moment, for Arrive.
func (r *Recorder) Mark(g *Actor) Mark {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.activity.note(g)
	return Mark{r.seq, r.arrivals, time.Now()}
}

// Arrive notes that more of the answer to g's call has come, which was awaited
// since a mark. Only if something else happened meanwhile is that a step, which
// the caller must store with what came, also if the run has ended.
func (r *Recorder) Arrive(ctx context.Context, g *Actor, since Mark) (step Step, overtaken bool) {
	r.mu.Lock()
	since.seq = max(since.seq, g.seq) // it was not waiting for its own calls
	overtaken = r.ordered && (r.seq != since.seq || r.arrivals != since.arrivals && time.Since(since.time) >= time.Millisecond)
	r.arrivals++
	r.activity.wake(g)
	r.mu.Unlock()
	if !overtaken {
		return step, false
	}
	defer r.takeTurn(ctx, g, time.Now())()
	r.enter(false)
	defer r.mu.Unlock()
	r.activity.wake(g)
	return r.number(Step{What: Arrive, At: time.Since(r.epoch), Since: since.seq}), true
}

// End stops the logging, once goroutines that are about to make a call have done
// so, as they may on replay. The clock and its timers go on working.
func (r *Recorder) End() {
	if r.family != nil {
		r.family.AwaitRest(turnTimeout)
	}
	r.roster.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used {
		r.fired = append(r.neglected, r.fired...)
		r.noteTaken()
		r.reads = r.all
		r.log(r.clock, Step{What: End, At: time.Since(r.epoch)})
	}
	r.ended, r.fired, r.neglected, r.unlogged, r.actors, r.latest = true, nil, nil, nil, nil, nil
}
