package goroutine

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// A Roster is the goroutines that have signed it. Unlike a Family it lacks those that
// they have started, but it can be watched in a busy process, and never stops the
// world. The zero Roster is empty. It is safe for concurrent use.
type Roster struct {
	mu sync.Mutex
	// The runtime never frees a descriptor, but gives it to a new goroutine with a new ID.
	descriptors map[ID]unsafe.Pointer
}

// The runtime's numbers for what a goroutine is doing.
const (
	statusRunning = 2
	statusWaiting = 4
	statusDead    = 6
	statusScanned = 0x1000 // is added while the collector reads the stack
)

// hasStatus reports whether a descriptor holds the status just before the ID.
var hasStatus = idWord > 0 && statusOf(descriptor()) == statusRunning

func statusOf(g unsafe.Pointer) uint32 {
	return atomic.LoadUint32((*uint32)(wordAt(g, idWord-1))) &^ statusScanned
}

// Sign adds the calling goroutine.
func (r *Roster) Sign() {
	if !hasStatus {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.descriptors == nil {
		r.descriptors = map[ID]unsafe.Pointer{}
	}
	r.descriptors[Current()] = descriptor()
}

// AwaitRest reports whether all but the caller were blocked or had ended within
// limit. It always looks once.
func (r *Roster) AwaitRest(limit time.Duration) bool {
	// One pass can miss a goroutine that is woken by another, which then blocks.
	const passes = 2
	for start, resting := realTime(), 0; resting < passes; {
		if !r.isWorking() {
			resting++
			continue
		}
		if realTime()-start >= limit {
			return false
		}
		resting = 0
		time.Sleep(quickLook)
	}
	return true
}

func (r *Roster) isWorking() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, g := range r.descriptors {
		status := statusOf(g)
		if status == statusDead || wordOf(g, idWord) != id {
			delete(r.descriptors, id)
		} else if status != statusWaiting && g != descriptor() {
			return true
		}
	}
	return false
}
