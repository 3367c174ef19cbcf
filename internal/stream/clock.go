package stream

// This file holds the clock of a run, whose readings and timers are events like calls.

import (
	"sync"
	"time"

	"github.com/retake/retake/internal/goroutine"
	"github.com/retake/retake/internal/kinds"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/internal/timeline"
)

// A Clock is that of a [Log] or a [Replayer].
type Clock interface {
	Now() time.Time
	// SetTimer starts a timer of a kind: sleep, timer, ticker or func. The stop
	// function reports whether it was still running.
	SetTimer(kind string, alarm timeline.Alarm) (stop func() bool)
	// Roster returns what a goroutine that a timer wakes is to sign. It may be nil.
	Roster() *goroutine.Roster
}

// readings is the title of the event that holds the clock's own steps.
const readings = "now"

func timerEvent(kind string, alarm timeline.Alarm) *take.Event {
	return take.NewEvent(kinds.Clock, take.Part{Title: kind + " " + alarm.After.String()})
}

// StartClock has the log note the order of its events, by a clock that showed start
// when the run was opened. Call it before the log is in use.
func (l *Log) StartClock(start, opened time.Time) {
	own := sync.OnceValue(func() *Recording { return l.Append(take.NewEvent(kinds.Clock, take.Part{Title: readings})) })
	l.Order = timeline.NewRecorder(start, opened, func(step timeline.Step) { own().Step(step) }, l.Budget != nil)
}

// Now implements [Clock].
func (l *Log) Now() time.Time { return l.Order.Now() }

// SetTimer implements [Clock].
func (l *Log) SetTimer(kind string, alarm timeline.Alarm) (stop func() bool) {
	return l.Order.Set(l.Append(timerEvent(kind, alarm)).Step, alarm)
}

// Roster implements [Clock].
func (l *Log) Roster() *goroutine.Roster { return l.Order.Roster() }

// Now implements [Clock].
func (r *Replayer) Now() time.Time { return r.Player.Now() }

// Roster implements [Clock]. A replay sees all of its goroutines without one.
func (r *Replayer) Roster() *goroutine.Roster { return nil }

// Stop makes every further timer a real one, so that a goroutine that outlives
// the replay does not spin.
func (r *Replayer) Stop() { r.stopped.Store(true) }

// SetTimer implements [Clock].
func (r *Replayer) SetTimer(kind string, alarm timeline.Alarm) (stop func() bool) {
	if r.stopped.Load() {
		unlogged := func(timeline.Step) {}
		live := timeline.NewRecorder(r.Now(), time.Now(), unlogged, true)
		live.End() // so that it keeps no order
		return live.Set(unlogged, alarm)
	}
	e := timerEvent(kind, alarm)
	if r.spoiled.Load() && !r.Matcher.HasTimer(e) { // such as a backoff, or the limit of a second attempt
		return r.Player.Set(&timeline.Track{}, alarm, func() {})
	}
	en := r.Matcher.ClaimTimer(e, r.Player.NextTimer())
	if en == nil {
		return r.Player.Set(nil, alarm, func() {})
	}
	ignored := r.Matcher.Rules(e).IgnoresKind()
	return r.Player.Set(en.Track, alarm, func() {
		if !ignored {
			r.Findings.Add(r.Findings.Stalled(en.Event, en.Event.Request(), "the run went on only when a timer fired, which it did not do at this point of the recording"))
		}
	})
}
