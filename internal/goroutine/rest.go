package goroutine

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// quickLook is the least time for which the scheduler's counts are watched for the whole
	// process to rest, before the goroutines are listed.
	quickLook = 100 * time.Microsecond
	// longestLook is the most that one look counts towards a limit, so that time
	// in which the process was paused or starved does not.
	longestLook = 2 * time.Millisecond
	// listingBudget bounds how long the world is stopped for one family's sake.
	listingBudget = 2 * time.Second
)

// A Family is the goroutines of one run: its members, and those that they have
// started. It is at rest when each of them waits for a channel, a lock, a timer
// or the network. The zero Family has no members. It is safe for concurrent use.
type Family struct {
	mu      sync.Mutex
	members map[ID]bool

	spent time.Duration // on listings, whose lock guards it
}

// Join adds the calling goroutine, and returns its ID.
func (f *Family) Join() ID {
	id := Current()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members == nil {
		f.members = map[ID]bool{}
	}
	f.members[id] = true
	return id
}

// AwaitRest reports whether the family, but for the caller, came to rest within
// limit. It always looks once. In a bubble it takes no virtual time.
func (f *Family) AwaitRest(limit time.Duration) bool {
	// A lock may be held for a moment by a goroutine of another family.
	const lockedLooks = 3
	bubble, locked := InBubble(), 0
	for waited := time.Duration(0); ; {
		start := realTime()
		switch f.look(false) {
		case resting, frozen:
			return true
		case onLock:
			if locked++; locked == lockedLooks || waited >= limit {
				return true
			}
		case working:
			locked = 0
		}
		if waited >= limit {
			return false
		}
		pause(min(max(waited/4, quickLook), longestLook), bubble)
		waited += min(realTime()-start, longestLook)
	}
}

// AwaitQuiet reports whether the caller became the only goroutine of the process
// that can run, within limit. It always looks once, and never stops the world.
func AwaitQuiet(limit time.Duration) bool {
	for start := realTime(); !isQuiet(math.MaxUint64, quickLook); pause(quickLook, InBubble()) {
		if realTime()-start >= limit {
			return false
		}
	}
	return true
}

// StopsTime reports whether a goroutine of the caller's bubble is blocked in a
// way that keeps virtual time from moving, as on a mutex.
func (f *Family) StopsTime() bool {
	s := f.look(true)
	return s == frozen || s == onLock
}

func pause(d time.Duration, bubble bool) {
	if !bubble {
		time.Sleep(d)
		return
	}
	for start := realTime(); realTime()-start < d; {
		runtime.Gosched()
	}
}

// isQuiet reports whether the caller is, or within limit becomes, the only goroutine
// of the process that can run, but for some that are in a system call.
func isQuiet(mayBeInSystem uint64, limit time.Duration) bool {
	const confirmations = 3 // the counts are not one snapshot
	counts := [...]metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
	}
	for start, quiet := realTime(), 0; quiet < confirmations; {
		metrics.Read(counts[:])
		for _, count := range counts {
			if count.Value.Kind() != metrics.KindUint64 {
				return false
			}
		}
		running, runnable, inSystem := counts[0].Value.Uint64(), counts[1].Value.Uint64(), counts[2].Value.Uint64()
		if running <= 1 && runnable == 0 && inSystem <= mayBeInSystem {
			quiet++
			continue
		}
		if realTime()-start > limit {
			return false
		}
		if quiet = 0; runnable > 0 && running <= 1 {
			runtime.Gosched()
		}
	}
	return true
}
