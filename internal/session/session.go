// Package session runs one recording or replay: its lifetime, its mode, and what
// is saved. It knows no protocol, and leaves matching to package match and all
// wording to package judge.
//
// An adapter asks [Find] whose call it has, and [Route.Begin] whether to make it.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/background"
	"github.com/retake/retake/internal/event"
	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/journal"
	"github.com/retake/retake/internal/judge"
	"github.com/retake/retake/internal/kinds"
	"github.com/retake/retake/internal/match"
	"github.com/retake/retake/internal/modes"
	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/scope"
	"github.com/retake/retake/internal/seeded"
	"github.com/retake/retake/internal/stream"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/internal/verdict"
)

// A Session is one run against one recording. It is safe for concurrent use, but
// only one goroutine may close or discard it.
type Session struct {
	cfg     Config
	file    string     // the absolute path to save to
	old     *take.File // the recording as it was found; empty if there was none
	checks  event.Checks
	rules   *rule.Set
	masker  *redact.Masker
	journal *journal.Writer
	opened  time.Time
	lasted  time.Duration // set when it ends, unless it is set before
	start   time.Time     // of the session's clock
	scope   *scope.Scope[Session]

	findings  judge.List
	log       stream.Log       // takes the calls that are really made
	replayer  *stream.Replayer // nil in a mode that does not replay
	faults    *fault.Injector  // stands before the replayer; usually nil
	clock     stream.Clock     // the replayer if there is one, or else the log
	describer stream.Describer
	work      background.Work
	random    func() *seeded.Streams

	setups  sync.Map // the keys of the setup events in log
	stopped atomic.Bool
	seeds   atomic.Bool // see ExpectSeeds
	dials   dialWatch
	judging sync.Once
	ending  sync.Once
	done    chan struct{}
	cleanup []func()

	mu      sync.Mutex
	fresh   take.File                   // the attributes and large bodies of this run
	filters map[string]match.DiffFilter // of the outputs recorded, by name
}

// Open starts a session. In any mode that needs the recording, a missing or
// broken one is an error.
func Open(cfg Config) (*Session, error) {
	if cfg.Mode == modes.Refresh {
		cfg.Mode, cfg.refreshes = modes.Add, true
	}
	old, err := load(&cfg)
	if err != nil {
		return nil, err
	}
	s, err := newSession(cfg, old)
	if err != nil {
		_ = old.Close() // err is the one that matters
		return nil, err
	}
	s.register()
	s.followWork()
	s.startDate()
	if cfg.Mode.Writes() && cfg.Path != "" {
		if err := s.reserveFile(); err != nil {
			s.Discard()
			return nil, err
		}
	}
	return s, nil
}

// load may turn Add mode into Record mode.
func load(cfg *Config) (*take.File, error) {
	if cfg.Path == "" && cfg.Mode == modes.Record {
		return &take.File{}, nil
	}
	path := cfg.file()
	if cfg.Mode == modes.Replay {
		path = take.Substitute(path)
	}
	old, err := event.Load(path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil:
		return old, nil
	case cfg.Mode == modes.Record, cfg.Mode == modes.Add && missing:
		cfg.Mode = modes.Record
		return &take.File{}, nil
	case missing && cfg.Command != nil:
		return nil, fmt.Errorf("there is no recording at %s. Record it with:\n    %s", cfg.Path, cfg.Command(modes.Record))
	}
	return nil, err
}

func newSession(cfg Config, old *take.File) (_ *Session, err error) {
	s := &Session{cfg: cfg, old: old, opened: time.Now(), done: make(chan struct{}), journal: journal.NewWriter(cfg.Journal)}
	s.fresh.Version = cmp.Or(cfg.Format, take.Newest)
	if cfg.Mode != modes.Record {
		s.fresh.Version, cfg.Secrets = old.Version, cfg.Secrets.With(redact.RulesOf(old))
	} else {
		cfg.Secrets = cfg.Secrets.With(redact.RulesOf(&s.fresh))
	}
	s.checks = event.ChecksOf(s.fresh.Version)
	if s.rules, err = rule.NewSet(cfg.Rules...); err != nil {
		return nil, err
	}
	if s.masker, err = redact.New(cfg.Secrets); err != nil {
		return nil, err
	}
	s.masker.MasksEmpty = !s.checks.AllHeaders
	view := event.NewView(s.checks, cfg.MatchHeaders, s.masker.Kept())
	s.findings.Judge = judge.Judge{Path: cfg.Path, Recording: judge.RecordingOf(old), IsStartup: cfg.IsStartup, Command: cfg.Command, InCode: cfg.InCode, View: view, AddsHeaders: cfg.OutputsOnly}
	s.log = stream.Log{Store: s.Store(), Checks: s.checks, Fail: s.Fail, InTest: cfg.Test != "", Budget: cfg.Budget, Journal: s.journal}
	s.random = sync.OnceValue(s.seedRandom)
	s.startJournal()
	if cfg.Mode.Replays() {
		return s, s.startReplayer()
	}
	s.startRecorder()
	return s, nil
}

// matchOptions returns the options of a matcher that reports to findings.
func (s *Session) matchOptions(findings *judge.List) match.Options {
	c := &s.cfg
	opts := match.Options{
		Mode: c.Mode, Rules: s.Rules, Masker: s.masker, Store: s.Store(), Headers: c.MatchHeaders, InOrder: c.InOrder, Reuse: c.Reuse,
		LiveSpan: s.span, MayGuess: c.MayGuess, CachesTokens: c.Siblings != nil, OutputsOnly: c.OutputsOnly, Report: findings.Report,
	}
	if opts.Refreshes = c.refreshes; c.refreshes {
		opts.Report = func(r match.Result) {
			if _, isDropped := r.(match.Unused); !isDropped {
				findings.Report(r)
			}
		}
	}
	if c.Siblings != nil && !c.Mode.Dials() { // a real dependency takes no placeholder
		opts.Shared = func(request *take.Event) []*take.Event { return c.Siblings.Shared(request, s.start) }
		opts.Elsewhere = func(request *take.Event) bool { return c.Siblings.Elsewhere(request, s.start) }
		opts.Setups = c.Siblings.Setups()
	}
	return opts
}

// Mode returns the session's mode.
func (s *Session) Mode() modes.Mode { return s.cfg.Mode }

// Store returns where to put a large body, until the session is closed.
func (s *Session) Store() *take.Store { return &s.fresh.Store }

// Done is closed when the session ends.
func (s *Session) Done() <-chan struct{} { return s.done }

// Masker returns what masks the session's secrets.
func (s *Session) Masker() *redact.Masker { return s.masker }

// MaskWith replaces the rules by which a recording will be masked. It stops the session.
func (s *Session) MaskWith(rules redact.Rules) error {
	s.End()
	masker, err := redact.New(rules)
	if err == nil {
		s.masker = masker
	}
	return err
}

// Findings returns the list of what has gone wrong so far.
func (s *Session) Findings() *judge.List { return &s.findings }

// Fail fails the session because the run itself went wrong. Nothing is saved.
func (s *Session) Fail(err error) { s.findings.Fail(err) }

// Matcher returns what matches the run with the recording, or nil in a mode that does not replay.
func (s *Session) Matcher() *match.Matcher {
	if s.replayer == nil {
		return nil
	}
	return s.replayer.Matcher
}

// Faults returns what fails the session's calls, or nil.
func (s *Session) Faults() *fault.Injector { return s.faults }

// Recorded returns the recording's first event of a kind, or nil.
func (s *Session) Recorded(kind string) *take.Event { return event.First(s.old, kind) }

// RecordedEvents returns the events of the recording, which must not be changed.
func (s *Session) RecordedEvents() []*take.Event { return s.old.Events }

// Checks returns what the recording's format checks.
func (s *Session) Checks() event.Checks { return s.checks }

// Calls returns how many calls have been made so far.
func (s *Session) Calls() int {
	_, n := s.log.Len()
	if m := s.Matcher(); m != nil {
		n += m.Served()
	}
	return n
}

// Rules returns the rules whose scope holds e.
func (s *Session) Rules(e *take.Event) *rule.Set {
	if s.rules.Empty() {
		return s.rules
	}
	target := event.Target(e, s.cfg.Test)
	if e.Kind == kinds.Inbound {
		target.Operation = s.old.Attrs.Get(event.AttrOperation)
	}
	return s.rules.For(target)
}

// Produce hands over something that the run produced: an observed value, a
// handler's response, or a program's output. It is recorded, or compared when
// the session closes. The filter may be nil.
func (s *Session) Produce(e *take.Event, filter match.DiffFilter) {
	if m := s.Matcher(); m != nil {
		if masked, err := m.Prepare(e); err != nil {
			s.Fail(err)
		} else {
			m.Produce(masked, filter)
		}
		return
	}
	if s.log.Append(e) != nil && filter != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.filters == nil {
			s.filters = map[string]match.DiffFilter{}
		}
		s.filters[match.OutputName(e)] = filter
	}
}

// Drain lets the goroutines of a replay that are still at work make the calls that
// they had made by the end of the recorded run.
func (s *Session) Drain() {
	if s.replayer != nil && !s.stopped.Load() && s.journal == nil {
		s.replayer.Player.Drain()
	}
}

// Stop makes every further call a late one. Unlike End, it never waits.
func (s *Session) Stop() {
	s.stopped.Store(true)
	s.log.Stop()
	if s.replayer != nil {
		s.replayer.Stop()
	}
}

// Release stops the session and forgets what it captured. Nothing can be saved afterwards.
func (s *Session) Release() {
	s.Stop()
	s.log.Release()
}

// End stops the session from taking calls, and completes those that are open.
// It may wait briefly for an unread body. Close and Captured call it if need be.
func (s *Session) End() {
	s.ending.Do(func() {
		var finishers []func()
		if s.replayer != nil {
			s.Drain()
			finishers = s.replayer.Finishers()
		} else {
			s.log.Order.End()
		}
		s.Stop()
		s.lasted = cmp.Or(s.lasted, time.Since(s.opened))
		var open sync.WaitGroup
		for _, finish := range append(finishers, s.log.Finishers()...) {
			open.Go(finish)
		}
		open.Wait()
		if s.replayer != nil {
			s.replayer.Player.End()
		}
		close(s.done)
	})
}

// Discard ends the session and frees it, with no result.
func (s *Session) Discard() {
	s.End()
	for _, f := range s.cleanup {
		f()
	}
	s.cleanup = nil
	s.Release()
	s.fresh.Events = nil
	// Only temporary files are closed, and nothing more is read from them.
	_, _ = s.old.Close(), s.fresh.Close()
}

// Waited returns how long a replay has kept the program waiting so far.
func (s *Session) Waited() time.Duration { return s.replayer.Player.Waited() }

// Bound returns the values that the run has bound, masked.
func (s *Session) Bound() []verdict.Binding {
	if s.replayer == nil {
		return nil
	}
	return judge.Bound(s.replayer.Matcher.Bound(), s.masker)
}

// Judge ends the session and compares its run with the recording, but saves nothing.
// Close calls it if need be.
func (s *Session) Judge(passed bool) {
	s.End()
	m := s.Matcher()
	if m == nil {
		return
	}
	s.judging.Do(func() {
		m.Finish(passed, s.findings.Failed)
		if how := m.Worsening(); s.cfg.refreshes && how != "" {
			s.findings.Add(s.findings.NotRefreshed(how))
		}
	})
}

// Close ends the session and returns its result. In a mode that writes, it
// saves the recording if the work passed and nothing stands against it.
func (s *Session) Close(passed bool) verdict.Case {
	defer s.Discard()
	s.Judge(passed)
	latency, served := cmp.Or(s.work.Latency(), s.lasted), 0
	if m := s.Matcher(); m != nil {
		latency, served = max(latency-s.Waited(), 0), m.Served()
	}
	if events, _ := s.log.Len(); events == 0 && passed && s.cfg.Mode == modes.Record && s.cfg.Test != "" {
		s.findings.Add(s.findings.Empty())
	}
	var err error
	if s.cfg.Mode == modes.Drift {
		err = s.judgeDrift()
	} else if passed && s.cfg.Mode.Writes() {
		err = s.save()
	}
	if err != nil {
		s.Fail(err)
	}
	result := s.findings.Case(s.masker)
	result.Bound = s.Bound()
	result.LatencyMS, result.Served, result.Rules = float64(latency)/float64(time.Millisecond), served, s.rules.Applied()
	return result
}
