package timeline

import (
	"cmp"
	"slices"
	"time"
)

// How long a replay waits for a step before it goes on without it. The time
// that the step took in the recording is added.
const (
	stepPatience  = 500 * time.Millisecond
	readsPatience = 100 * time.Millisecond
	// stallPatience is the wait before a timer is fired off the record.
	stallPatience = 2 * time.Second
	// shortPatience replaces each of them once it has run out.
	shortPatience = 2 * time.Millisecond

	firstPoll = 20 * time.Microsecond
	lastPoll  = 10 * time.Millisecond
	idleCheck = 50 * time.Microsecond
)

// A watchdog notices what no call announces: that a timer's value has been
// received, or that the program will never take the next step.
type watchdog struct {
	timer       *time.Timer
	interval    time.Duration // of the poll that is due; 0 if none is
	moves, seen int           // progress, and what the last poll saw of it
	still       time.Duration // how long there has been none, in polls

	longestGap time.Duration
	// Goroutines that begin with equal timers may get one another's, and then
	// cannot make their calls in the recorded order.
	lastUnspoken time.Duration
	maySwap      bool
	// Which patiences have run out.
	outOfScript, readsAreMoved, outOfTurn, stalled bool
}

// noteUnspoken is told of a timer that no certain goroutine was due to set.
func (w *watchdog) noteUnspoken(d time.Duration) {
	w.maySwap, w.lastUnspoken = w.maySwap || d == w.lastUnspoken, d
}

func (p *Player) gap(i int) time.Duration {
	if i == 0 {
		return p.cues[0].At
	}
	return max(p.cues[i].At-p.cues[i-1].At, 0)
}

func (p *Player) isOffDuty() bool {
	return p.ended || p.settling != nil || p.waiting == 0 && len(p.armed) == 0
}

func (p *Player) watch() {
	switch {
	case p.isOffDuty():
	case p.waiting > 0 && p.cursor < len(p.cues) && p.cues[p.cursor].What == Take && p.moves != p.seen:
		p.pollIn(firstPoll)
	case p.interval == 0:
		p.pollIn(shortPatience)
	}
}

func (p *Player) pollIn(d time.Duration) {
	if p.interval == d && d == firstPoll {
		return
	}
	if p.interval = d; p.timer == nil {
		p.timer = time.AfterFunc(d, p.poll)
	} else {
		p.timer.Reset(d)
	}
}

// poll counts intervals and not real time, so that a process which was merely
// held up is not taken for one that is stuck.
func (p *Player) poll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	interval := p.interval
	if p.still += p.weigh(interval); p.moves != p.seen {
		p.seen, p.still = p.moves, 0
	}
	p.armed = slices.DeleteFunc(p.armed, func(t *Track) bool { return !t.running() })
	if p.isOffDuty() {
		p.interval = 0
		return
	}
	p.pollIn(min(2*max(interval, firstPoll), lastPoll))
	if p.advance(); p.moves != p.seen || p.settling != nil {
		return
	}
	if p.waiting > 0 {
		p.skipIfOverdue()
	} else if len(p.armed) > 0 {
		p.fireIfStalled()
	}
}

// weigh discounts a wait in which the program may be working, and only slower
// than when it was recorded.
func (p *Player) weigh(interval time.Duration) time.Duration {
	const slowdown = 5
	if interval == lastPoll && !p.bubble && !p.stalled && !awaitIdle(idleCheck) {
		return interval / slowdown
	}
	return interval
}

// skipIfOverdue goes on to the first step that something is waiting for.
func (p *Player) skipIfOverdue() {
	c := p.cues[p.cursor]
	patience, lost := stepPatience+2*p.gap(p.cursor), &p.outOfScript
	if c.What == Read {
		patience, lost = readsPatience+2*p.gap(p.cursor), &p.readsAreMoved
	} else if c.track.asked && c.What != Take {
		patience, lost = readsPatience+min(p.gap(p.cursor), time.Second), &p.readsAreMoved
	}
	if *lost {
		patience = shortPatience
	} else if p.maySwap && !c.track.asked && (p.bubble || awaitIdle(idleCheck)) {
		patience = shortPatience + 2*p.gap(p.cursor)
	}
	if p.still < patience {
		return
	}
	*lost = true
	for waiting := p.waiting; p.cursor < len(p.cues) && p.waiting == waiting; p.cursor++ {
		next := p.cues[p.cursor]
		if lost == &p.readsAreMoved && next != c && next.What != Read && !p.ready(next) && !resetsReads(next.What) {
			break // only readings are in doubt; calls keep their order
		}
		p.pass(next)
	}
	p.advance()
	p.pollIn(shortPatience)
}

func (p *Player) fireIfStalled() {
	if p.still < stallPatience+2*p.longestGap && (!p.stalled || p.still < lastPoll) {
		return
	}
	t := slices.MinFunc(p.armed, func(a, b *Track) int {
		return cmp.Compare(a.alarm.After*time.Duration(a.fires+1), b.alarm.After*time.Duration(b.fires+1))
	})
	if !p.stalled {
		t.unexpected()
	}
	p.stalled = true
	p.moves++
	p.fireOffRecord(t)
}

// An overrun lets a loop end that polls the clock past its last recorded
// reading: after a while, each reading moves the clock, ever further.
type overrun struct {
	reads int
	since time.Time
	late  int
}

func (o *overrun) read() time.Duration {
	const (
		ordinaryReads = 20
		ordinaryTime  = 250 * time.Millisecond
		longestStep   = time.Minute
	)
	if o.reads++; o.reads == ordinaryReads {
		o.since = time.Now()
	}
	// The count is for a synctest bubble, where a busy loop takes no time.
	if o.reads <= ordinaryReads || time.Since(o.since) < ordinaryTime && o.reads < 1e7 {
		return 0
	}
	if o.late++; o.late <= ordinaryReads {
		return 0
	}
	return min(time.Millisecond<<min(o.late-ordinaryReads, 20), longestStep)
}
