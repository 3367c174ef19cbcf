package timeline

import "time"

// How long a firing waits for the process to come to rest.
const (
	settlePatience = 200 * time.Millisecond
	// shortSettle is for when only the timer's own goroutine can be at work, and
	// for a process that other work has kept from resting maxRestless times.
	shortSettle = 2 * time.Millisecond
	maxRestless = 2
)

// A settler holds a firing back until the program has dealt with what came
// before it, and an answer until it has seen a firing. No step shows that: a goroutine that gets an answer may only pass
// it on to a select, where the timer must not overtake it.
type settler struct {
	busy        map[uint64]bool // goroutines that have an answer, and have asked nothing since
	lastFired   *Track          // unless something has been asked since
	settling    *time.Timer
	settlingFor *cue
	restless    int
}

func (s *settler) noteAsk(id uint64) {
	delete(s.busy, id)
	s.lastFired = nil
}

// settle reports whether c, which is ready, may pass now. If not, it sees to it later.
func (p *Player) settle(c *cue) bool {
	if c.passed || c.settled {
		return true
	}
	if p.settling != nil && p.settlingFor == c {
		return c.track.stopped
	}
	delay, limit := p.timeToSettle(c)
	if delay+limit == 0 {
		return true
	}
	p.settlingFor, p.settling = c, time.AfterFunc(delay, func() {
		rested := limit == 0 || awaitIdle(limit)
		p.mu.Lock()
		defer p.mu.Unlock()
		if !rested && limit == settlePatience {
			p.restless++
		}
		if p.settlingFor == c {
			clear(p.busy)
			c.settled, p.lastFired = true, nil
			p.stopSettling()
			p.advance()
		}
	})
	return false
}

func (s *settler) stopSettling() {
	if s.settling != nil {
		s.settling.Stop()
		s.settling, s.settlingFor = nil, nil
	}
}

// timeToSettle returns how long c is to wait in a bubble, whose time moves only
// at rest, or else the most that it is to wait for rest.
func (p *Player) timeToSettle(c *cue) (delay, limit time.Duration) {
	t, fired := c.track, p.lastFired
	var others bool
	switch {
	case c.What == Answer && fired != nil && fired.by != t.by && !fired.alarm.Taken():
		others = true
	case c.What == Fire && !t.stopped && !t.ignores(c):
		others = fired != nil && fired != t || len(p.busy) > 1 || len(p.busy) == 1 && !p.busy[t.by]
	default:
		return 0, 0
	}
	switch {
	case p.bubble && c.What == Fire: // so that the time package follows the recording too
		return max(time.Until(p.start.Add(c.At)), 1), 0
	case p.bubble:
		return 1, 0
	case others && p.restless < maxRestless:
		return 0, settlePatience
	case others || len(p.busy) > 0:
		return 0, shortSettle
	}
	return 0, 0
}

// hurry passes what is ready without waiting for rest. A reading of the clock
// that was recorded after those steps cannot wait for it.
func (p *Player) hurry() {
	for p.settlingFor != nil {
		p.settlingFor.settled = true
		p.stopSettling()
		p.advance()
	}
}

// deliver gives the program the firing at the cursor. If the goroutine that set
// the timer received from another one first, that has to happen first again:
// with both ready, a select would pick at random.
func (p *Player) deliver(t *Track) {
	const lookAhead = 32 // well under maxWatched, beyond which a take is logged late
	now := p.start.Add(p.now)
	fire := func() {
		if !t.stopped {
			p.lastFired, t.unread = t, false
			t.alarm.Fire(now)
		}
	}
	var after *cue
	for _, c := range p.cues[p.cursor:min(p.cursor+lookAhead, len(p.cues))] {
		switch {
		case c.What != Take || t.alarm.IsFunc:
		case c.track != t && c.track.by == t.by && !c.track.alarm.IsFunc:
			after = c
		case c.track == t && after != nil:
			t.unread, after.then = true, append(after.then, fire)
			return
		case c.track == t:
			fire()
			return
		}
	}
	fire()
}
