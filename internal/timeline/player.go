package timeline

import (
	"slices"
	"sync"
	"time"
)

// A Player is the clock of a replay.
type Player struct {
	start  time.Time
	tracks []*Track
	cues   []*cue
	// concurrent is set if the recording has steps about single goroutines.
	concurrent bool
	bubble     bool

	mu         sync.Mutex
	cursor     int
	now        time.Duration
	reads      int
	waiting    int      // answers and fires that have been asked for and not passed
	armed      []*Track // timers that may have to be fired off the record
	goroutines map[uint64]*reader
	ended      bool
	watchdog
	settler
	overrun
}

// A reader is what a goroutine has done since its last call or timer.
type reader struct {
	track   *Track
	reads   int
	now     time.Duration
	overrun overrun
}

// NewPlayer returns a clock that starts at start. Add every track, then call Begin.
func NewPlayer(start time.Time) *Player {
	return &Player{start: start, bubble: inBubble(), goroutines: map[uint64]*reader{}, settler: settler{busy: map[uint64]bool{}}}
}

// Add adds the steps of one call, one timer or the clock itself.
func (p *Player) Add(steps []Step) *Track {
	t := &Track{}
	for _, s := range steps {
		switch s.What {
		case Saw:
			t.saw, p.concurrent = append(t.saw, s), true
		case Then:
			t.thenSeq, p.concurrent = s.Seq, true
		default:
			t.steps = append(t.steps, &cue{Step: s, track: t})
		}
	}
	p.tracks, p.cues = append(p.tracks, t), append(p.cues, t.steps...)
	return t
}

// Begin puts the steps in order.
func (p *Player) Begin() {
	slices.SortStableFunc(p.cues, func(a, b *cue) int { return a.Seq - b.Seq })
	for i, c := range p.cues {
		if waited := c.What == Fire && i+1 < len(p.cues) && p.cues[i+1].What == Take; !waited {
			p.longestGap = max(p.longestGap, p.gap(i))
		}
	}
	for _, t := range p.tracks {
		if i, found := slices.BinarySearchFunc(p.cues, t.thenSeq, func(c *cue, seq int) int { return c.Seq - seq }); found {
			t.then = p.cues[i].track
			t.then.follows = true
		}
	}
}

func (p *Player) reader(id uint64) (g *reader, isNew bool) {
	if isNew = p.goroutines[id] == nil; isNew {
		p.goroutines[id] = &reader{}
	}
	return p.goroutines[id], isNew
}

// Now reads the clock.
func (p *Player) Now() time.Time {
	var id uint64
	if p.concurrent {
		id = goroutineID()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	g, isNew := p.reader(id)
	g.reads++
	at, logged, isLast := g.track.reading(g.reads)
	switch p.advance(); {
	case !logged:
		if isNew && p.concurrent && len(p.goroutines) > 1 {
			p.awaitTurn()
		}
		p.hurry()
		at = p.read()
	case isLast:
		g.now += g.overrun.read()
	default:
		p.moves++
	}
	g.now = max(g.now, at)
	return p.start.Add(g.now)
}

// nextReading returns the first step that a reading has to come before or be.
// Other goroutines' calls hold up answers, but not readings.
func (p *Player) nextReading() *cue {
	for _, c := range p.cues[p.cursor:] {
		if !c.passed && resetsReads(c.What) || c.What == End {
			return c
		}
	}
	return nil
}

// read takes a reading in the common order.
func (p *Player) read() time.Duration {
	p.reads++
	switch next := p.nextReading(); {
	case next != nil && next.What == Read && p.reads >= next.Reads:
		p.pass(next)
	case next != nil && p.reads <= next.Reads:
		p.moves++
	default:
		p.now += p.overrun.read()
	}
	now := p.now
	p.advance()
	return now
}

// awaitTurn holds back a new goroutine that has got ahead of the others.
func (p *Player) awaitTurn() {
	for waited := time.Duration(0); !p.outOfTurn; waited += shortPatience / 2 {
		if next := p.nextReading(); next == nil || p.reads < next.Reads {
			return
		}
		p.mu.Unlock()
		time.Sleep(shortPatience / 2)
		p.mu.Lock()
		p.outOfTurn = p.outOfTurn || waited > readsPatience
		p.advance()
	}
}

// Ask returns a channel that is closed when it is the call's turn to return.
func (p *Player) Ask(t *Track) <-chan struct{} {
	id := goroutineID()
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.released == nil {
		t.released = make(chan struct{})
		if p.ask(t, id) == 0 {
			close(t.released)
		}
		p.advance()
	}
	return t.released
}

// ask returns how many of the track's answers and fires are still to come.
func (p *Player) ask(t *Track, id uint64) (coming int) {
	t.asked, t.by = true, id
	p.moves++
	p.noteAsk(id)
	if p.concurrent {
		g, _ := p.reader(id)
		*g = reader{track: t, now: g.now}
	}
	for _, c := range t.steps {
		if !c.passed && !p.ended && (c.What == Answer || c.What == Fire) {
			coming++
		}
	}
	p.waiting += coming
	return coming
}

// NextTimer returns the timer that the calling goroutine set next in the
// recording, or nil if that is not known.
func (p *Player) NextTimer() *Track {
	if !p.concurrent {
		return nil
	}
	id := goroutineID()
	p.mu.Lock()
	defer p.mu.Unlock()
	if g := p.goroutines[id]; g != nil && g.track != nil {
		return g.track.then
	}
	return nil
}

// Set starts a timer, which fires as t did; a nil t fires at once. If the
// program comes to depend on a firing that t lacks, it gets one after a call of
// unexpected. The stop function reports whether the timer was still running.
func (p *Player) Set(t *Track, a Alarm, unexpected func()) (stop func() bool) {
	id := goroutineID()
	p.mu.Lock()
	defer p.mu.Unlock()
	late := t == nil
	if late {
		t = &Track{}
		p.stalled = p.stalled || a.Repeat // a ticker must go on ticking
	}
	t.alarm, t.unexpected = a, unexpected
	if p.concurrent && !t.follows {
		p.noteUnspoken(a.After)
	}
	if p.ask(t, id) == 0 && (late || t.WasTaken()) {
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
		was := t.running()
		t.stopped = true
		p.advance()
		return was
	}
}

func (p *Player) fireOffRecord(t *Track) {
	p.now += max(t.alarm.After, 0)
	if g := p.goroutines[t.by]; g != nil {
		g.now += max(t.alarm.After, 0)
	}
	t.fires, t.unread = t.fires+1, false
	t.alarm.Fire(p.start.Add(p.now))
}

// advance passes every step that is ready, and has the watchdog mind the rest.
func (p *Player) advance() {
	for ; p.cursor < len(p.cues) && p.ready(p.cues[p.cursor]) && p.settle(p.cues[p.cursor]); p.cursor++ {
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
	if c == p.settlingFor {
		p.stopSettling()
	}
	for _, f := range c.then {
		f()
	}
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
		p.busy[t.by] = true
		t.release()
	} else if t.running() {
		if t.fires, t.unread = t.fires+1, t.ignores(c); !t.unread {
			p.deliver(t)
		}
	}
}

// End releases every call that is waiting, and stops the watchdog.
func (p *Player) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	if p.stopSettling(); p.timer != nil {
		p.timer.Stop()
	}
	for _, t := range p.tracks {
		if t.released != nil {
			t.release()
		}
	}
	p.cursor = len(p.cues)
}
