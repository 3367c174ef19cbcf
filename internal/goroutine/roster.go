package goroutine

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// A Roster is the goroutines that have signed it. Unlike a Family it lacks those that
// they have started, but it can be watched in a busy process, and never stops the
// world. It is safe for concurrent use. A nil Roster has no members and takes none.
type Roster struct {
	mu       sync.Mutex
	members  map[ID]member // nil once closed
	starting int           // goroutines of Go that have not signed yet
}

type member struct {
	// The runtime never frees a descriptor, but gives it to a new goroutine with a new ID.
	descriptor unsafe.Pointer
	// excused is set from when it outlasts a wait until it is seen at rest.
	excused bool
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

// NewRoster returns an empty one, or nil if statuses cannot be read.
func NewRoster() *Roster {
	if !hasStatus {
		return nil
	}
	return &Roster{members: map[ID]member{}}
}

func (r *Roster) change(f func()) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Sign adds the calling goroutine.
func (r *Roster) Sign() {
	r.change(func() {
		if _, signed := r.members[Current()]; !signed && r.members != nil {
			r.members[Current()] = member{descriptor: descriptor()}
		}
	})
}

// Go runs f on a goroutine that is a member even before it begins.
func (r *Roster) Go(f func()) {
	r.change(func() { r.starting++ })
	go func() {
		r.Sign()
		r.change(func() { r.starting-- })
		f()
	}()
}

// Close forgets the members, and takes no more.
func (r *Roster) Close() { r.change(func() { r.members = nil }) }

// AwaitRest reports whether all but the caller were blocked or had ended within limit.
// It always looks once. A member that outlasts the limit is not waited for again until
// it has rested, so one long computation costs one wait.
func (r *Roster) AwaitRest(limit time.Duration) bool {
	// One pass can miss a goroutine that is woken by another, which then blocks.
	const passes = 2
	for start, clean := realTime(), 0; ; {
		late := realTime()-start >= limit
		var working, awaited bool
		r.change(func() { working, awaited = r.look(late) })
		if awaited && !late {
			clean = 0
			pause(quickLook, InBubble())
		} else if clean++; clean == passes {
			return !working
		}
	}
}

// look reports whether a member is working, and whether one is that has no excuse.
func (r *Roster) look(excuse bool) (working, awaited bool) {
	working, awaited = r.starting > 0, r.starting > 0
	for id, m := range r.members {
		status := statusOf(m.descriptor)
		if status == statusDead || wordOf(m.descriptor, idWord) != id {
			delete(r.members, id)
			continue
		}
		works := status != statusWaiting && m.descriptor != descriptor()
		working, awaited = working || works, awaited || works && !m.excused
		if excused := works && (m.excused || excuse); excused != m.excused {
			r.members[id] = member{m.descriptor, excused}
		}
	}
	return working, awaited
}
