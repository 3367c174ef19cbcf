package hook_test

import (
	"context"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retake/retake/hook"
)

// In each of these, one goroutine is woken to work, and another is due to be woken to
// look while that lasts. One goroutine sets all timers and makes all calls.
var overlaps = map[string]func(w world, work, look func()){
	"a timer after a sleep": func(w world, work, look func()) {
		defer onTimer(w, 3*time.Millisecond, look)()
		w.clock().Sleep(time.Millisecond)
		work()
	},
	"a timer after an answer": func(w world, work, look func()) {
		defer onTimer(w, 3*time.Millisecond, look)()
		answerAfter(w.ctx, time.Millisecond)
		work()
	},
	"an answer after a timer": func(w world, work, look func()) {
		defer onTimer(w, time.Millisecond, work)()
		answerAfter(w.ctx, 3*time.Millisecond)
		look()
	},
	"a sleep after AfterFunc": func(w world, work, look func()) {
		done := make(chan struct{})
		w.clock().AfterFunc(time.Millisecond, func() { work(); close(done) })
		w.clock().Sleep(3 * time.Millisecond)
		look()
		<-done
	},
}

// onTimer sets a timer, and has another goroutine receive from it and call f.
func onTimer(w world, d time.Duration, f func()) (wait func()) {
	timer := w.clock().NewTimer(d)
	var receiver sync.WaitGroup
	receiver.Go(func() {
		<-timer.Chan()
		f()
	})
	return receiver.Wait
}

func answerAfter(ctx context.Context, d time.Duration) {
	_, _ = hook.Call(ctx, "wait", nil, func() (bool, error) { time.Sleep(d); return true, nil }) // a miss is the session's to report
}

// keepBusy keeps the process from ever being quiet, as other requests would.
func keepBusy(t *testing.T) {
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		for t.Context().Err() == nil {
			runtime.Gosched()
		}
	})
}

// A replay lets the work finish first, so a recording must too. A service waits only so
// long for that, and a starved machine may spoil a few cases. Without the wait, nearly all are.
func TestAServiceLetsWhatItWokeFinish(t *testing.T) {
	const cases = 30
	for name, overlap := range overlaps {
		sc := scenario{name, func(w world) {
			var working atomic.Bool
			overlap(w, func() {
				working.Store(true)
				defer working.Store(false)
				for start := time.Now(); time.Since(start) < 4*time.Millisecond; {
					runtime.Gosched()
				}
			}, func() { w.observe("interrupted", working.Load()) })
		}}
		for _, process := range []string{"quiet", "busy"} {
			t.Run(name+", "+process, func(t *testing.T) {
				dir := t.TempDir()
				t.Run("recording", func(t *testing.T) {
					if process == "busy" {
						keepBusy(t)
					}
					sc.recordCases(t, dir, cases)
				})
				for _, file := range recordingsIn(t, dir) {
					text, err := os.ReadFile(file)
					require.NoError(t, err)
					if strings.Contains(string(text), `"interrupted": true`) {
						require.NoError(t, os.Remove(file))
					}
				}
				require.Greater(t, len(recordingsIn(t, dir)), cases/2)
				t.Setenv("RETAKE_MODE", "replay")
				sc.replayCase(t, dir)
			})
		}
	}
}

// The firings wait for the goroutine that computes, and the answers must not wait behind them.
func TestRecordingLeavesCallsTheirDeadline(t *testing.T) {
	const cases = 10
	late := 0
	sc := scenario{run: func(w world) {
		var done atomic.Bool
		var worker sync.WaitGroup
		worker.Go(func() {
			ticker := w.clock().NewTicker(time.Millisecond)
			defer ticker.Stop()
			for !done.Load() {
				select {
				case <-ticker.Chan():
				default:
					runtime.Gosched()
				}
			}
		})
		ctx, cancel := context.WithTimeout(w.ctx, 28*time.Millisecond)
		defer cancel()
		for range 3 {
			answerAfter(ctx, 2*time.Millisecond)
		}
		if ctx.Err() != nil {
			late++
		}
		done.Store(true)
		worker.Wait()
	}}
	for where, record := range map[string]func(*testing.T, string, int){"in a test": sc.recordTests, "in a service": sc.recordCases} {
		late = 0
		record(t, t.TempDir(), cases)
		require.Less(t, late, cases, "%s: a starved machine may make some late, but not all", where)
	}
}
