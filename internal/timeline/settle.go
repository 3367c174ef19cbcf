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
// before it. No step shows that: a goroutine that gets an answer may only pass
// it on to a select, where the timer must not overtake it.
type settler struct {
	busy      map[uint64]bool // goroutines that have an answer, and have asked nothing since
	lastFired *Track          // unless something has been asked since
	settling  *time.Timer
	restless  int
}

func (s *settler) noteAsk(id uint64) {
	delete(s.busy, id)
	s.lastFired = nil
}

// settle reports whether c, which is ready, may pass now. If not, it sees to it later.
func (p *Player) settle(c *cue) bool {
	t := c.track
	if c.What != Fire || c.passed || c.settled || t.stopped || t.ignores(c) {
		return true
	}
	if p.settling != nil {
		return false
	}
	others := p.lastFired != nil && p.lastFired != t || len(p.busy) > 1 || len(p.busy) == 1 && !p.busy[t.by]
	var delay, limit time.Duration
	switch {
	case p.bubble: // whose time moves only at rest, and has to follow the recording
		delay = max(time.Until(p.start.Add(c.At)), 1)
	case others && p.restless < maxRestless:
		limit = settlePatience
	case others || len(p.busy) > 0:
		limit = shortSettle
	default:
		return true
	}
	p.settling = time.AfterFunc(delay, func() {
		rested := limit == 0 || awaitIdle(limit)
		p.mu.Lock()
		defer p.mu.Unlock()
		if !rested && limit == settlePatience {
			p.restless++
		}
		clear(p.busy)
		c.settled, p.settling, p.lastFired = true, nil, nil
		p.advance()
	})
	return false
}
