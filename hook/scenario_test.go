package hook_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// A world is a session and a server, which is really there only while recording.
type world struct {
	*replay.Session
	url string
	// extra makes the program read the clock once more than it did.
	extra bool
}

// serve answers after up to 4 ms, except that /never waits for its caller to leave.
func serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/never" {
			<-r.Context().Done()
		}
		time.Sleep(rand.N(4 * time.Millisecond))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (w world) get(ctx context.Context, path string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.url+path, nil)
	if err != nil {
		return err
	}
	resp, err := w.Client().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// send leaves a miss to the session, which reports it.
func (w world) send(id int, at time.Time) {
	_ = w.get(w.Context(), fmt.Sprintf("/%d?ts=%d", id, at.UnixNano()))
}

func (w world) stamp(id int) { w.send(id, w.Clock().Now()) }

// race observes whether a response or a timer came first.
func (w world) race(path string, timeout time.Duration) {
	ctx, cancel := context.WithCancel(w.Context())
	done := make(chan bool, 1)
	timer := w.Clock().After(timeout)
	go func() { done <- w.get(ctx, path) == nil }()
	select {
	case <-done:
		w.Observe("winner", "response")
		cancel()
	case at := <-timer:
		w.Observe("winner", at)
		cancel()
		<-done
	}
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
			w.Clock().Now()
		}
		w.stamp(i)
		if i == 5 {
			w.Clock().Sleep(time.Millisecond)
		}
	}
}

type scenario struct {
	name string
	// certain says that no schedule can make a replay differ.
	certain bool
	run     func(world)
}

var scenarios = []scenario{
	{"sequential stamps", true, func(w world) { w.extra = false; sequential(w) }},
	{"sequential stamps, one Now added", true, sequential},
	{"the timer wins", true, func(w world) { w.race("/never", 20*time.Millisecond) }},
	{"the response wins", true, func(w world) { w.race("/", time.Minute) }},
	{"a close race of timer and response", false, func(w world) { w.race("/", 3*time.Millisecond) }},
	{"the response wins, and the timer fires later", false, func(w world) {
		w.race("/", 40*time.Millisecond)
		if w.Recording() {
			time.Sleep(50 * time.Millisecond)
		}
	}},
	{"answers gathered until a deadline", false, func(w world) {
		deadline, answers := w.Clock().After(60*time.Millisecond), make(chan bool, 4)
		for i := range cap(answers) {
			go func() { answers <- w.get(w.Context(), "/"+strconv.Itoa(i)) == nil }()
		}
		for n := 0; ; n++ {
			select {
			case <-answers:
			case <-deadline:
				w.Observe("answers", n)
				return
			}
		}
	}},
	{"8 goroutines stamp", false, func(w world) { together(8, w.stamp) }},
	{"8 goroutines stamp 5 times", false, func(w world) {
		together(8, func(i int) {
			for range 5 {
				w.stamp(i)
			}
		})
	}},
	{"8 goroutines stamp, sleep and stamp", false, func(w world) {
		together(8, func(i int) {
			for range 3 {
				w.stamp(i)
				w.Clock().Sleep(2 * time.Millisecond)
			}
		})
	}},
	{"8 goroutines sleep, then stamp", false, func(w world) {
		together(8, func(i int) {
			w.Clock().Sleep(5 * time.Millisecond)
			w.stamp(i)
		})
	}},
	{"8 goroutines that keep the rule", true, func(w world) {
		start := w.Clock().Now()
		together(8, func(i int) {
			w.send(i, start)
			for range 3 {
				w.Clock().Sleep(time.Millisecond)
				w.stamp(i)
			}
		})
	}},
	{"polling until a deadline", true, func(w world) {
		clock := w.Clock()
		for deadline := clock.Now().Add(25 * time.Millisecond); clock.Now().Before(deadline); {
		}
		w.stamp(0)
	}},
	{"a ticker", true, func(w world) {
		ticker := w.Clock().NewTicker(2 * time.Millisecond)
		defer ticker.Stop()
		for i := range 6 {
			if w.send(i, <-ticker.Chan()); i == 2 {
				ticker.Reset(time.Millisecond)
			}
			w.stamp(i)
		}
	}},
	{"a ticker in the background", false, func(w world) {
		ticker, ticks := w.Clock().NewTicker(4*time.Millisecond), make(chan int)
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
		w.Clock().Sleep(22 * time.Millisecond)
		w.Observe("ticks", <-ticks)
	}},
	{"a ticker and a deadline in one select", false, func(w world) {
		ticker, deadline := w.Clock().NewTicker(2*time.Millisecond), w.Clock().After(12*time.Millisecond)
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
	{"AfterFunc cancels a request", true, func(w world) {
		ctx, cancel := context.WithCancel(w.Context())
		timer := w.Clock().AfterFunc(20*time.Millisecond, cancel)
		w.Observe("cancelled", []bool{w.get(ctx, "/never") != nil, timer.Stop()})
		w.stamp(0)
	}},
	{"Stop and Reset", true, func(w world) {
		timer := w.Clock().NewTimer(time.Hour)
		w.stamp(0)
		results := []bool{timer.Stop(), timer.Stop(), timer.Reset(time.Hour), timer.Reset(time.Millisecond)}
		w.send(1, <-timer.Chan())
		w.Observe("results", append(results, timer.Stop()))
	}},
	{"8 random streams", true, func(w world) {
		together(8, func(i int) {
			name := strconv.Itoa(i)
			w.Observe(name, []uint64{w.Rand(name).Uint64(), rand.New(w.Rand(name)).Uint64N(1000)})
		})
	}},
}

// record tries again if the machine was so slow that a request was cancelled
// before it began: whether it is made at all is then the program's own race.
func (sc scenario) record(t *testing.T, url string) *testkit.Recording {
	for {
		r := testkit.Record(t, func(s *replay.Session) { sc.run(world{s, url, false}) })
		if !strings.Contains(r.Text(), " 20ms\n@step 1 ask") || strings.Contains(r.Text(), "@step 2 ask") {
			return r
		}
	}
}

// replays records the scenario once, and returns the failures of n replays.
func (sc scenario) replays(t *testing.T, url string, n int) (failures []string, took time.Duration) {
	r := sc.record(t, url)
	start := time.Now()
	for range n {
		if result := r.Run("replay", func(s *replay.Session) { sc.run(world{s, url, true}) }); result.Failed {
			failures = append(failures, result.Output+r.Text())
		}
	}
	return failures, time.Since(start)
}

func TestScenariosThatAreCertain(t *testing.T) {
	url := serve(t)
	for _, sc := range scenarios {
		if sc.certain {
			t.Run(sc.name, func(t *testing.T) {
				failures, _ := sc.replays(t, url, 5)
				assert.Empty(t, failures)
			})
		}
	}
}

// TestMatchRates gives the figures in docs/hooks.md.
func TestMatchRates(t *testing.T) {
	const perRecording = 10
	setting := os.Getenv("RETAKE_TEST_REPLAYS")
	if setting == "" {
		t.Skip("set RETAKE_TEST_REPLAYS=1000 to measure how often each scenario replays")
	}
	replays, err := strconv.Atoi(setting)
	require.NoError(t, err)
	url := serve(t)
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			var failures []string
			var took time.Duration
			for range replays / perRecording {
				more, d := sc.replays(t, url, perRecording)
				failures, took = append(failures, more...), took+d
			}
			t.Logf("%s: %d of %d matched, in %v each", sc.name, replays-len(failures), replays, (took / time.Duration(replays)).Round(100*time.Microsecond))
			if len(failures) > 0 {
				t.Log(failures[0])
				assert.False(t, sc.certain || len(failures) > replays/100, "too many replays differed")
			}
		})
	}
}
