package timeline

import (
	"slices"
	"sync"
	"time"
)

// A Track is the recorded steps of one call or timer.
type Track struct {
	steps          []*cue
	asked, stopped bool
	released       chan struct{} // of a call; closed at its answer
	alarm          Alarm
	fires          int    // delivered so far
	unexpected     func() // reports a firing that the recording lacks
}

// WasTaken reports whether the recorded program received from the timer.
func (t *Track) WasTaken() bool {
	return slices.ContainsFunc(t.steps, func(c *cue) bool { return c.What == Take })
}

func (t *Track) running() bool { return !t.stopped && (t.fires == 0 || t.alarm.Repeat) }

type cue struct {
	Step
	track  *Track
	passed bool
}

// A Player is the clock of a replay.
type Player struct {
	start time.Time
	cues  []*cue

	mu      sync.Mutex
	cursor  int
	now     time.Duration
	reads   int
	waiting int      // answers and fires that have been asked for and not passed
	armed   []*Track // timers that may have to be fired off the record
	ended   bool
	watchdog
	overrun
}

// NewPlayer returns a clock that starts at start. Add every track, then call Begin.
func NewPlayer(start time.Time) *Player { return &Player{start: start} }

// Add adds the steps of one call, one timer or the clock itself.
func (p *Player) Add(steps []Step) *Track {
	t := &Track{}
	for _, s := range steps {
		t.steps = append(t.steps, &cue{Step: s, track: t})
	}
	p.cues = append(p.cues, t.steps...)
	return t
}

// Begin puts the steps in order.
func (p *Player) Begin() {
	slices.SortStableFunc(p.cues, func(a, b *cue) int { return a.Seq - b.Seq })
	for i := range p.cues {
		p.longestGap = max(p.longestGap, p.gap(i))
	}
}

// Now reads the clock.
func (p *Player) Now() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.advance()
	p.reads++
	// Other goroutines' calls hold up answers, but nothing can hold up a reading.
	next := p.cursor
	for next < len(p.cues) && (p.cues[next].What == Ask || p.cues[next].passed) {
		next++
	}
	if next < len(p.cues) && p.cues[next].What == Read && !p.cues[next].passed {
		if p.reads >= p.cues[next].Reads {
			p.pass(p.cues[next])
		}
	} else {
		p.now += p.overrun.read()
	}
	now := p.start.Add(p.now)
	if next < len(p.cues) && p.reads <= p.cues[next].Reads {
		p.moves++
	}
	p.advance()
	return now
}

// Ask returns a channel that is closed when it is the call's turn to return.
func (p *Player) Ask(t *Track) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.released == nil {
		t.released = make(chan struct{})
		if p.ask(t) == 0 {
			close(t.released)
		}
		p.advance()
	}
	return t.released
}

// ask returns how many of the track's answers and fires are still to come.
func (p *Player) ask(t *Track) (coming int) {
	t.asked = true
	p.moves++
	for _, c := range t.steps {
		if !c.passed && !p.ended && (c.What == Answer || c.What == Fire) {
			coming++
		}
	}
	p.waiting += coming
	return coming
}

// Set starts a timer, which fires as t did; a nil t fires at once. If the
// program comes to depend on a firing that t lacks, it gets one after a call of
// unexpected. The stop function reports whether the timer was still running.
func (p *Player) Set(t *Track, a Alarm, unexpected func()) (stop func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	late := t == nil
	if late {
		t = &Track{}
		p.stalled = p.stalled || a.Repeat // a ticker must go on ticking
	}
	t.alarm, t.unexpected = a, unexpected
	if p.ask(t) == 0 && (late || slices.ContainsFunc(t.steps, func(c *cue) bool { return c.What == Fire })) {
		p.fireOffRecord(t)
	}
	if len(p.armed) == cap(p.armed) {
		p.armed = slices.DeleteFunc(p.armed, func(t *Track) bool { return !t.running() })
	}
	p.armed = append(p.armed, t)
	p.advance()
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.advance()
		was := t.running()
		t.stopped = true
		p.advance()
		return was
	}
}

func (p *Player) fireOffRecord(t *Track) {
	p.now += max(t.alarm.After, 0)
	t.fires++
	t.alarm.Fire(p.start.Add(p.now))
}

// advance passes every step that is ready, and has the watchdog mind the rest.
func (p *Player) advance() {
	for ; p.cursor < len(p.cues) && p.ready(p.cues[p.cursor]); p.cursor++ {
		p.pass(p.cues[p.cursor])
	}
	p.watch()
}

func (p *Player) ready(c *cue) bool {
	switch t := c.track; {
	case c.passed:
		return true
	case c.What == Ask:
		return t.asked
	case c.What == Answer, c.What == Fire:
		return t.asked && p.reads >= c.Reads
	case c.What == Take:
		return t.stopped || t.alarm.Taken == nil || t.alarm.Taken()
	}
	return false
}

func (p *Player) pass(c *cue) {
	if c.passed {
		return
	}
	c.passed = true
	p.moves++
	if resetsReads(c.What) {
		p.reads, p.overrun = 0, overrun{}
	}
	if c.What == Fire || c.What == Read {
		p.now = max(p.now, c.At)
	}
	t := c.track
	if !t.asked || c.What != Answer && c.What != Fire {
		return
	}
	p.waiting--
	if t.released != nil {
		t.release()
	} else if t.running() {
		t.fires++
		t.alarm.Fire(p.start.Add(p.now))
	}
}

func (t *Track) release() {
	select {
	case <-t.released:
	default:
		close(t.released)
	}
}

// End releases every call that is waiting, and stops the watchdog.
func (p *Player) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	if p.timer != nil {
		p.timer.Stop()
	}
	for _, c := range p.cues {
		if c.track.released != nil {
			c.track.release()
		}
	}
	p.cursor = len(p.cues)
}
