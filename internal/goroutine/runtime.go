// Package goroutine answers what the language does not: which goroutine is
// calling, which run started it, and whether a run's goroutines are all at rest.
//
// All reliance on the runtime is here. Each answer has a fallback for a runtime
// that has changed: no tags are found, so that only a context names a session,
// rest is not seen, so that every wait for it runs to its limit, an ID is read
// from a traceback, and there is no Roster.
package goroutine

import (
	"context"
	"reflect"
	"runtime/pprof"
	"time"
	"unsafe"
)

// The runtime keeps both of these for packages that link to them; see go.dev/issue/67401.

//go:linkname profileLabels runtime/pprof.runtime_getProfLabel
func profileLabels() unsafe.Pointer

//go:linkname nanotime runtime.nanotime
func nanotime() int64

// realTime is a monotonic clock that also runs inside a synctest bubble.
func realTime() time.Duration { return time.Duration(nanotime()) }

// InBubble reports whether time is synctest's, which has no monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would overlook that reading
}

// labelKey is the key under which pprof keeps labels in a context, and labelType
// what its value points to. They are nil if pprof no longer works in that way.
var labelKey, labelType = findLabels()

func findLabels() (key any, target reflect.Type) {
	ctx := pprof.WithLabels(context.Background(), pprof.Labels("retake", ""))
	spy := &keySpy{Context: ctx}
	pprof.Label(spy, "retake")
	value := reflect.ValueOf(ctx.Value(spy.key))
	if value.Kind() != reflect.Pointer {
		return nil, nil
	}
	before := profileLabels()
	pprof.SetGoroutineLabels(ctx)
	same := profileLabels() == value.UnsafePointer()
	pprof.SetGoroutineLabels(context.WithValue(ctx, spy.key, reflect.NewAt(value.Type().Elem(), before).Interface()))
	if !same {
		return nil, nil
	}
	return spy.key, value.Type().Elem()
}

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return s.Context.Value(key)
}

// labels presents a goroutine's profile labels as a context, so that pprof's own
// functions read them and nothing here depends on their layout.
type labels struct{ pointer unsafe.Pointer }

func (labels) Deadline() (time.Time, bool) { return time.Time{}, false }
func (labels) Done() <-chan struct{}       { return nil }
func (labels) Err() error                  { return nil }

func (l labels) Value(key any) any {
	if l.pointer == nil || key != labelKey {
		return nil
	}
	return reflect.NewAt(labelType, l.pointer).Interface()
}
