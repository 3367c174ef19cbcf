package hook

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/timeline"
)

// Clock is the clock of the time package, as an interface.
type Clock = clockwork.Clock

var realClock = clockwork.NewRealClock()

// ClockFrom returns the session's clock or, outside a session, the real one.
//
// While recording it follows real time, in steps. On replay it gives the
// recorded times in the recorded zone, and its timers fire where they did among
// the session's other events, without waiting. A changed duration is only a note.
func ClockFrom(ctx context.Context) Clock {
	if s := session.From(ctx); s != nil {
		return clock{s}
	}
	return realClock
}

type clock struct{ s *session.Session }

func (c clock) Now() time.Time {
	if c.s.IsSuppressed() {
		return time.Now()
	}
	return c.s.Clock().Now()
}

func (c clock) Since(t time.Time) time.Duration        { return c.Now().Sub(t) }
func (c clock) Until(t time.Time) time.Duration        { return t.Sub(c.Now()) }
func (c clock) After(d time.Duration) <-chan time.Time { return c.NewTimer(d).Chan() }

func (c clock) Sleep(d time.Duration) {
	if c.s.IsSuppressed() || d <= 0 {
		time.Sleep(d)
		return
	}
	t := c.start("sleep", d, nil)
	var replayEnded <-chan struct{}
	if !c.s.Mode().Dials() {
		replayEnded = c.s.Done()
	}
	select {
	case <-t.c:
	case <-replayEnded:
		time.Sleep(d)
	}
}

func (c clock) NewTimer(d time.Duration) clockwork.Timer {
	if c.s.IsSuppressed() {
		return realClock.NewTimer(d)
	}
	return c.start("timer", d, nil)
}

func (c clock) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	if c.s.IsSuppressed() {
		return realClock.AfterFunc(d, f)
	}
	return c.start("func", d, f)
}

func (c clock) NewTicker(d time.Duration) clockwork.Ticker {
	if c.s.IsSuppressed() || d <= 0 {
		return realClock.NewTicker(d) // which panics on such a duration
	}
	return ticker{c.start("ticker", d, nil)}
}

func (c clock) start(kind string, d time.Duration, f func()) *timer {
	t := &timer{s: c.s, kind: kind, f: f, stop: func() bool { return false }}
	if f == nil {
		t.c = make(chan time.Time, 1)
	}
	t.Reset(d)
	return t
}

// A timer behaves as the time package's does since Go 1.23: after Stop or
// Reset, no earlier value can be received.
type timer struct {
	s    *session.Session
	kind string
	c    chan time.Time // nil if f is set
	f    func()

	mu   sync.Mutex
	stop func() bool
}

func (t *timer) Chan() <-chan time.Time {
	t.s.Clock().Roster().Sign()
	return t.c
}

func (t *timer) Stop() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.halt()
}

func (t *timer) halt() bool {
	running := t.stop()
	select {
	case <-t.c:
		return true
	default:
		return running
	}
}

func (t *timer) Reset(d time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	running := t.halt()
	out := &outlet{ended: t.s.Done(), strong: t.c}
	alarm := timeline.Alarm{After: d, Repeat: t.kind == "ticker", Fire: out.send, Taken: out.isEmpty, Gone: out.isGone}
	if t.f != nil {
		var returned atomic.Bool
		alarm.IsFunc, alarm.Taken = true, returned.Load
		alarm.Fire = func(time.Time) bool {
			t.s.Clock().Roster().Go(func() {
				defer returned.Store(true)
				defer t.s.Enter()()
				t.f()
			})
			return true
		}
	}
	t.stop = t.s.Clock().SetTimer(t.kind, alarm)
	return running
}

type ticker struct{ t *timer }

func (t ticker) Chan() <-chan time.Time { return t.t.Chan() }
func (t ticker) Stop()                  { t.t.Stop() }

func (t ticker) Reset(d time.Duration) {
	if d <= 0 {
		panic("non-positive interval for Ticker.Reset")
	}
	t.t.Reset(d)
}
