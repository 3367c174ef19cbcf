package goroutine_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/goroutine"
)

// These tests hold the package to the runtime, and fail when a release of Go changes it.

func latest() goroutine.Tag {
	tag, _ := goroutine.Latest(func(goroutine.Tag) bool { return true })
	return tag
}

func TestATagIsInheritedAndOutlivesItsParent(t *testing.T) {
	outer, inner := goroutine.NewTag("outer"), goroutine.NewTag("inner")
	leaveOuter, leaveInner := outer.Enter(), inner.Enter()
	left, seen := make(chan struct{}), make(chan goroutine.Tag)
	go func() {
		<-left
		seen <- latest()
	}()
	assert.Zero(t, testing.AllocsPerRun(10, func() { latest() }))
	leaveOuter()
	assert.Equal(t, inner, latest())
	leaveInner()
	assert.Zero(t, latest())
	close(left)
	assert.Equal(t, inner, <-seen)
}

func TestATagLeavesOtherLabelsAlone(t *testing.T) {
	profile := func() string {
		var text strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&text, 1))
		return text.String()
	}
	tag := goroutine.NewTag("test")
	pprof.Do(t.Context(), pprof.Labels("tenant", "acme"), func(ctx context.Context) {
		leave := tag.Enter()
		assert.Contains(t, profile(), `"tenant":"acme"`)
		pprof.SetGoroutineLabels(pprof.WithLabels(tag.In(ctx), pprof.Labels("span", "7")))
		assert.Equal(t, tag, latest())
		leave()
		assert.Contains(t, profile(), `{"span":"7", "tenant":"acme"}`)
	})
}

func spin(stop *atomic.Bool) {
	for !stop.Load() {
		continue
	}
}

func TestRestWaitsForTheFamilyAlone(t *testing.T) {
	var stopStranger, stopChild atomic.Bool
	var family goroutine.Family
	var all sync.WaitGroup
	all.Go(func() { spin(&stopStranger) })
	all.Go(func() {
		defer stopStranger.Store(true)
		family.Join()
		all.Go(func() { spin(&stopChild) })
		assert.False(t, family.AwaitRest(5*time.Millisecond))
		stopChild.Store(true)
		assert.True(t, family.AwaitRest(200*time.Millisecond))
	})
	all.Wait()
}

func TestARosterWaitsForThoseWhoSigned(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("a goroutine's status is not read here")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the collector blocks a goroutine for a moment
	var stop, worked atomic.Bool
	var strangers sync.WaitGroup
	defer strangers.Wait()
	defer stop.Store(true)
	strangers.Go(func() { spin(&stop) })
	roster, leave := goroutine.NewRoster(), make(chan struct{})
	roster.Sign()

	roster.Go(func() {
		for start := time.Now(); time.Since(start) < 5*time.Millisecond; {
			runtime.Gosched()
		}
		worked.Store(true)
		<-leave
	})
	assert.True(t, roster.AwaitRest(time.Minute))
	assert.True(t, worked.Load())

	close(leave)
	for range 4 {
		strangers.Go(func() { spin(&stop) })
	}
	assert.True(t, roster.AwaitRest(time.Minute), "it has ended, and a stranger may have its descriptor")

	began := make(chan struct{})
	roster.Go(func() { close(began); spin(&stop) })
	<-began
	assert.False(t, roster.AwaitRest(time.Millisecond))
	assert.False(t, roster.AwaitRest(time.Hour), "it has outlasted a wait, and gets no second")
}

func TestAMutexStopsVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var family goroutine.Family
		var mu sync.Mutex
		mu.Lock()
		start, proceed := time.Now(), make(chan struct{})
		go func() {
			<-proceed
			mu.Lock()
			defer mu.Unlock()
		}()
		require.True(t, family.AwaitRest(time.Minute))
		assert.False(t, family.StopsTime())
		close(proceed)
		require.True(t, family.AwaitRest(time.Minute))
		assert.True(t, family.StopsTime())
		mu.Unlock()
		assert.Zero(t, time.Since(start))
	})
}
