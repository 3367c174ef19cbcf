package hook_test

// This file holds programs that use the clock, and races_test.go those whose calls race.

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/retake/retake/hook"
)

// exactly spells a time so that matching does not take it for one, and allow it to move.
func exactly(t time.Time) string { return t.Sub(t.Truncate(time.Minute)).String() }

// send leaves a miss to the session, which reports it.
func (w world) send(id int, at time.Time) {
	_ = w.get(w.ctx, fmt.Sprintf("/%d?at=%s", id, exactly(at)))
}

func (w world) stamp(id int) { w.send(id, w.clock().Now()) }

// race observes whether a response or a timer came first.
func (w world) race(path string, timeout time.Duration) {
	ctx, cancel := context.WithCancel(w.ctx)
	done := make(chan bool, 1)
	timer := w.clock().After(timeout)
	go func() { done <- w.get(ctx, path) == nil }()
	select {
	case <-done:
		w.observe("winner", "response")
		cancel()
	case at := <-timer:
		w.observe("winner", exactly(at))
		cancel()
		<-done
	}
}

// countTicks observes how often another goroutine saw 4 ms pass during a sleep.
func (w world) countTicks(sleep time.Duration) {
	ticker, ticks := w.clock().NewTicker(4*time.Millisecond), make(chan int)
	defer ticker.Stop()
	go func() {
		for n := 0; ; n++ {
			select {
			case <-ticker.Chan():
			case ticks <- n:
				return
			}
		}
	}()
	w.clock().Sleep(sleep)
	w.observe("ticks", <-ticks)
}

func together(n int, f func(int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

func sequential(w world) {
	for i := range 8 {
		if w.extra && i == 3 {
			w.clock().Now()
		}
		w.stamp(i)
		if i == 5 {
			w.clock().Sleep(time.Millisecond)
		}
	}
}

type scenario struct {
	name string
	run  func(world)
}

var clockScenarios = []scenario{
	{"sequential stamps", func(w world) { w.extra = false; sequential(w) }},
	{"sequential stamps, one Now added", sequential},
	{"the timer wins", func(w world) { w.race("/never", 20*time.Millisecond) }},
	{"the response wins", func(w world) { w.race("/", time.Minute) }},
	{"a close race of timer and response", func(w world) { w.race("/", 3*time.Millisecond) }},
	{"the response wins, and the timer fires later", func(w world) {
		w.race("/", 40*time.Millisecond)
		if w.live {
			time.Sleep(50 * time.Millisecond)
		}
	}},
	{"answers gathered until a deadline", func(w world) {
		deadline, answers := w.clock().After(60*time.Millisecond), make(chan bool, 4)
		for i := range cap(answers) {
			go func() { answers <- w.get(w.ctx, "/"+strconv.Itoa(i)) == nil }()
		}
		for n := 0; ; n++ {
			select {
			case <-answers:
			case <-deadline:
				w.observe("answers", n)
				return
			}
		}
	}},
	{"8 goroutines stamp", func(w world) { together(8, w.stamp) }},
	{"8 goroutines stamp 5 times", func(w world) {
		together(8, func(i int) {
			for range 5 {
				w.stamp(i)
			}
		})
	}},
	{"8 goroutines stamp, sleep and stamp", func(w world) {
		together(8, func(i int) {
			for range 3 {
				w.stamp(i)
				w.clock().Sleep(2 * time.Millisecond)
			}
		})
	}},
	{"8 goroutines sleep, then stamp", func(w world) {
		together(8, func(i int) {
			w.clock().Sleep(5 * time.Millisecond)
			w.stamp(i)
		})
	}},
	{"8 goroutines that keep the rule", func(w world) {
		start := w.clock().Now()
		together(8, func(i int) {
			w.send(i, start)
			for range 3 {
				w.clock().Sleep(time.Millisecond)
				w.stamp(i)
			}
		})
	}},
	{"polling until a deadline", func(w world) {
		clock := w.clock()
		for deadline := clock.Now().Add(25 * time.Millisecond); clock.Now().Before(deadline); {
		}
		w.stamp(0)
	}},
	{"a ticker", func(w world) {
		ticker := w.clock().NewTicker(2 * time.Millisecond)
		defer ticker.Stop()
		for i := range 6 {
			if w.send(i, <-ticker.Chan()); i == 2 {
				ticker.Reset(time.Millisecond)
			}
			w.stamp(i)
		}
	}},
	{"a ticker in the background", func(w world) { w.countTicks(22 * time.Millisecond) }},
	{"a tick that is due as a sleep ends", func(w world) { w.countTicks(8 * time.Millisecond) }},
	{"a ticker and a deadline in one select", func(w world) {
		ticker, deadline := w.clock().NewTicker(2*time.Millisecond), w.clock().After(12*time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.Chan():
				w.stamp(0)
			case <-deadline:
				w.stamp(1)
				return
			}
		}
	}},
	{"AfterFunc cancels a request", func(w world) {
		ctx, cancel := context.WithCancel(w.ctx)
		timer := w.clock().AfterFunc(20*time.Millisecond, cancel)
		w.observe("cancelled", []bool{w.get(ctx, "/never") != nil, timer.Stop()})
		w.stamp(0)
	}},
	{"Stop and Reset", func(w world) {
		timer := w.clock().NewTimer(time.Hour)
		w.stamp(0)
		results := []bool{timer.Stop(), timer.Stop(), timer.Reset(time.Hour), timer.Reset(time.Millisecond)}
		w.send(1, <-timer.Chan())
		w.observe("results", append(results, timer.Stop()))
	}},
	{"8 random streams", func(w world) {
		together(8, func(i int) {
			name := strconv.Itoa(i)
			w.observe(name, []uint64{hook.RandFrom(w.ctx, name).Uint64(), rand.New(hook.RandFrom(w.ctx, name)).Uint64N(1000)})
		})
	}},
}
