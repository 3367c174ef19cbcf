package timeline

import (
	"bytes"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync/atomic"
	"time"
)

// goroutineID returns the caller's. A clock's methods take no context that
// could say who is asking.
func goroutineID() uint64 {
	var head [32]byte // "goroutine 12 [running]:"
	_, rest, _ := bytes.Cut(head[:runtime.Stack(head[:], false)], []byte(" "))
	digits, _, _ := bytes.Cut(rest, []byte(" "))
	id, _ := strconv.ParseUint(string(digits), 10, 64)
	return id
}

// otherGoroutines returns how many are running besides the caller, and how many could be.
func otherGoroutines() (running, runnable uint64) {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return max(samples[0].Value.Uint64(), 1) - 1, samples[1].Value.Uint64()
}

// waiters counts the goroutines in awaitIdle, which must not wait for each other.
var waiters atomic.Int64

// awaitIdle reports whether every other goroutine of the process came to rest
// within limit.
func awaitIdle(limit time.Duration) bool {
	waiters.Add(1)
	defer waiters.Add(-1)
	const (
		confirmations = 3 // the counts are not one snapshot
		spinning      = 200 * time.Microsecond
	)
	for start, idle := time.Now(), 0; idle < confirmations; {
		running, runnable := otherGoroutines()
		if idle++; int64(running+runnable) < waiters.Load() {
			continue
		}
		switch idle = 0; {
		case time.Since(start) > limit:
			return false
		case runnable > 0:
			runtime.Gosched()
		case time.Since(start)%time.Millisecond > spinning:
			waiters.Add(-1)
			time.Sleep(time.Millisecond - time.Since(start)%time.Millisecond)
			waiters.Add(1)
		}
	}
	return true
}

// inBubble reports whether time is synctest's, which has no monotonic reading.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would overlook that reading
}
