// Package timeline records and replays the order of a run that uses the clock.
//
// The program sees a coarse clock, which moves only at logged steps. A step is
// placed by the steps before it and by how often the clock was read since the
// last of them, never by real time. Replay releases answers and timers in that
// order, so each reading of the clock gives what it gave before.
//
// That cannot tell apart two goroutines that are free to run at once. So a
// goroutine that has made a call or set a timer, while others were active too,
// has its readings logged with that call or timer and not in the common order.
package timeline

import (
	"fmt"
	"time"
)

// What happened at a step. The words are part of the file format.
const (
	Ask    = "ask"    // a call was made, or a timer set
	Answer = "answer" // a call returned
	Fire   = "fire"   // a timer fired, and the clock moved
	Take   = "take"   // the program received from the timer, or its function returned
	Read   = "read"   // a reading of the clock moved it
	End    = "end"    // the run ended; Reads counts all of its readings

	// These two are about the goroutine that made the call or set the timer.
	Saw  = "saw"  // from its reading number Reads on, the clock said At
	Then = "then" // the next timer that it set is the one whose ask has this Seq
)

// A Step is one moment of a run.
type Step struct {
	Seq  int
	What string
	// Reads counts readings of the clock since the last answer, fire or read.
	Reads int
	At    time.Duration // since the start
}

func (s Step) String() string { return fmt.Sprintf("%d %s %d %dns", s.Seq, s.What, s.Reads, s.At) }

// ParseStep is the inverse of Step.String.
func ParseStep(text string) (s Step, err error) {
	if _, err := fmt.Sscanf(text, "%d %s %d %dns", &s.Seq, &s.What, &s.Reads, &s.At); err != nil {
		return s, fmt.Errorf(`%q is not a step such as "3 answer 1 1500ns"`, text)
	}
	return s, nil
}

func resetsReads(what string) bool { return what == Answer || what == Fire || what == Read }

// An Alarm is the program's end of a timer. Its functions are called with the
// timeline locked, and must not block.
type Alarm struct {
	After  time.Duration
	Repeat bool
	IsFunc bool // it runs a function, so nothing has to receive from it
	// Fire delivers a time, and reports whether there was room for it.
	Fire func(time.Time) bool
	// Taken reports whether the program has dealt with the last time delivered.
	Taken func() bool
}
