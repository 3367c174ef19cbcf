package timeline

import (
	"slices"
	"time"
)

// A Track is the recorded steps of one call or timer.
type Track struct {
	steps []*cue
	// What the goroutine that made the call, or set the timer, did next.
	saw     []Step
	thenSeq int
	then    *Track
	follows bool // it is another's then

	asked, stopped bool
	by             uint64        // the goroutine that asked
	released       chan struct{} // of a call; closed at its answer
	alarm          Alarm
	fires          int    // so far
	unread         bool   // the last of them was kept from the program
	unexpected     func() // reports a firing that the recording lacks
}

// WasTaken reports whether the recorded program received from the timer.
func (t *Track) WasTaken() bool { return t.has(Take) }

// Follows reports whether Player.NextTimer names this timer for some goroutine.
func (t *Track) Follows() bool { return t != nil && t.follows }

func (t *Track) has(what string) bool {
	return slices.ContainsFunc(t.steps, func(c *cue) bool { return c.What == what })
}

func (t *Track) running() bool { return !t.stopped && (t.fires == 0 || t.unread || t.alarm.Repeat) }

// ignores reports whether c is a firing that the recorded program never
// received. It must not come out of a select on replay either.
func (t *Track) ignores(c *cue) bool { return !t.alarm.IsFunc && c == t.steps[len(t.steps)-1] }

func (t *Track) release() {
	select {
	case <-t.released:
	default:
		close(t.released)
	}
}

// reading returns what the goroutine saw at its nth reading after the call or
// timer, if that is logged here, and whether it had seen its last change by then.
func (t *Track) reading(n int) (at time.Duration, logged, isLast bool) {
	if t == nil {
		return 0, false, false
	}
	i, _ := slices.BinarySearchFunc(t.saw, n+1, func(s Step, n int) int { return s.Reads - n })
	if i == 0 {
		return 0, false, false
	}
	return t.saw[i-1].At, true, i == len(t.saw)
}

// A cue is a step in the common order.
type cue struct {
	Step
	track           *Track
	passed, settled bool
	then            []func() // for when it passes
}
