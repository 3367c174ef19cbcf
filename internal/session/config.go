package session

import (
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/retake/retake/internal/budget"
	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/modes"
	"github.com/retake/retake/internal/policy"
	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/take"
)

// A Config describes one session.
type Config struct {
	// Path is the recording. In Record mode it may be empty, for a caller that
	// takes the result from Session.Captured.
	Path string
	// Dir is what Path is relative to. The default is the working directory at Open.
	Dir  string
	Mode modes.Mode
	// Test is what the test scope of a rule is matched against.
	Test string

	Rules        []rule.Rule
	Secrets      redact.Rules
	MatchHeaders []string
	InOrder      bool
	Reuse        bool
	// VirtualTime is set if replays of the recording run at its date.
	VirtualTime bool

	// Command returns the command that runs this work again in a mode, for
	// messages. It is nil where there is no such command.
	Command func(modes.Mode) string
	// Omitted, if set, is asked before a recording is replaced by less.
	Omitted func() Omission
	// IsStartup marks the session of a service's start-up.
	IsStartup bool
	// OnMiss, if set, is told at once of each call that has no answer, and how many there have been.
	OnMiss func(reason string, count int)
	// InCode makes messages offer replay.Ignore, and not a policy rule.
	InCode bool

	// Siblings, if set, makes the session a case among others, in which a token is
	// cached: in a service, one request fetches the token that the others use.
	Siblings Siblings
	// MayGuess, if set, has values that look generated bound until a second replay has its say.
	MayGuess func(recorded string) bool
	// OutputsOnly is for a run whose calls are made elsewhere: none is expected.
	OutputsOnly bool
	// Budget, if set, makes the session a service's case, and bounds what it
	// captures. Once the account has refused, Session.Captured returns its error.
	Budget *budget.Account
	// Unguarded leaves calls that have no session to the caller's own Guard.
	Unguarded bool
	// OnLate is told of a call made after the session ended, with its context or by
	// one of its goroutines.
	OnLate func(subject string)
	// OnDial, if set, is told of a connection that no wrapper made, in the place of a note.
	OnDial func(address string)
	// Divert makes the session one that records nothing itself, and has no clock. A
	// call is recorded by the session that Divert returns for it, if any.
	Divert func(*take.Event) *Session
	// Journal is set in a child process that may die at any moment. It gets
	// every change at once, for the parent's Session.Follow.
	Journal io.Writer
	// Format is the version to record in. The default is the newest.
	Format int
	// ContextOnly makes a stray of a call that finds the session by its goroutine.
	ContextOnly bool
	// Faults, if set, has calls fail. It counts only in Replay mode.
	Faults *fault.Plan

	refreshes bool // Mode was Refresh, and is Add
}

// Siblings are the other recordings of a service; see match.Options.
type Siblings interface {
	Shared(request *take.Event, at time.Time) []*take.Event
	Elsewhere(request *take.Event, at time.Time) bool
	Tokens() []string
	Setups() []*take.Event
}

// An Omission says why a run may have done only part of the recorded work.
// The zero Omission is that of a whole run.
type Omission struct {
	Cause string // a clause, such as "-run left out TestOrders/refund"
	// Certain is set if something is known to have been left out. The answer that
	// a changed request was given may then belong to that.
	Certain bool
}

// WithPolicy returns c with what a policy file adds to it.
func (c Config) WithPolicy(p *policy.Policy) Config {
	c.Rules = slices.Concat(p.Rules, c.Rules)
	c.Secrets = c.Secrets.With(redact.Rules{Redact: p.Redact, Keep: p.Keep, Patterns: p.RedactPatterns})
	c.MatchHeaders = slices.Concat(p.MatchHeaders, c.MatchHeaders)
	return c
}

// file returns Path as it is opened.
func (c Config) file() string {
	if c.Dir == "" || filepath.IsAbs(c.Path) {
		return c.Path
	}
	return filepath.Join(c.Dir, c.Path)
}
