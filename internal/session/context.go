package session

import (
	"context"
	"net/http"
	"reflect"
	"runtime"
	"strings"
)

type contextKey struct{}

// handled stands in a context for a session that already has the call in hand.
var handled = new(Session)

// With returns a context that carries s.
func With(ctx context.Context, s *Session) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// Handled returns a context whose calls go straight to the real thing. An
// adapter passes it inwards, so that a second wrapper records nothing twice.
func Handled(ctx context.Context) context.Context { return With(ctx, handled) }

// From returns the session that is to handle a call made with ctx. If there is
// none, stray reports whether that is for want of one; see [Stray].
func From(ctx context.Context) (s *Session, stray bool) { return FromOr(ctx, nil) }

// FromOr is From for an adapter that was made for one session, which wins.
func FromOr(ctx context.Context, own *Session) (s *Session, stray bool) {
	s, _ = ctx.Value(contextKey{}).(*Session)
	if s == handled {
		return nil, false
	}
	if own != nil {
		s = own
	}
	if s == nil {
		return nil, guards.active.Load() > 0 && !inShield()
	}
	if s.IsShielded() {
		return nil, false
	}
	return s, false
}

// A Bound tells transport.Wrap which session to use, whatever a request's context.
type Bound struct {
	http.RoundTripper // the real one
	Session           *Session
}

// Shield runs f, a recorded function, so that the calls it makes on this
// goroutine are not recorded: on replay f does not run, and they would go unused.
//
//go:noinline
func (s *Session) Shield(f func()) {
	s.nested.Add(1)
	defer s.nested.Add(-1)
	f()
}

// IsShielded reports whether the caller is inside Shield. f takes no context
// that could say so, so the stack has to.
func (s *Session) IsShielded() bool { return s.nested.Load() > 0 && inShield() }

var shieldName = runtime.FuncForPC(reflect.ValueOf((*Session).Shield).Pointer()).Name()

func inShield() bool {
	callers := make([]uintptr, 256)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)]); ; {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, shieldName) {
			return true
		}
		if !more {
			return false
		}
	}
}
