package bench

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-replayers/httpreplay"
	"github.com/stretchr/testify/require"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

const apiURL = "https://api.example.test"

var sizes = []int{10, 1_000, 10_000, 100_000}

func recordWithRetake(b *testing.B, path string, u upstream, calls []call) {
	require.NoError(b, os.RemoveAll(path))
	r, err := record.Create(path)
	require.NoError(b, err)
	run(b, &http.Client{Transport: r.Transport(u)}, calls)
	require.NoError(b, r.Close())
}

func replayWithRetake(b *testing.B, path string, calls []call, opts ...replay.Option) contender {
	return contender{"retake", func() {
		s, err := replay.Open(path, opts...)
		require.NoError(b, err)
		run(b, s.Client(), calls)
		require.NoError(b, s.Close())
	}}
}

func replayFloor(b *testing.B, path string, u upstream, calls []call) contender {
	return contender{"floor", func() {
		_, err := os.ReadFile(path)
		require.NoError(b, err)
		run(b, &http.Client{Transport: u}, calls)
	}}
}

func BenchmarkRecord(b *testing.B) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			calls, path := newWorkload(apiURL, n), filepath.Join(b.TempDir(), "x.take")
			u := newUpstream(calls)
			race(b, n,
				contender{"floor", func() { run(b, &http.Client{Transport: u}, calls) }},
				contender{"retake", func() { recordWithRetake(b, path, u, calls) }})
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, variant := range []string{"in-order", "shuffled", "shuffled-with-rules"} {
		for _, n := range sizes {
			b.Run(fmt.Sprint(variant, "/", n), func(b *testing.B) {
				calls, path := newWorkload(apiURL, n), filepath.Join(b.TempDir(), "x.take")
				u := newUpstream(calls)
				recordWithRetake(b, path, u, calls)
				var opts []replay.Option
				if variant != "in-order" {
					calls = shuffled(calls)
				}
				if variant == "shuffled-with-rules" {
					opts = append(opts, replay.Ignore("$.request.query.expand", "$..note"))
				}
				race(b, n, replayFloor(b, path, u, calls), replayWithRetake(b, path, calls, opts...))
			})
		}
	}
}

// BenchmarkEveryCallMisses sends requests that are on recorded routes but
// changed, and requests that are on none.
func BenchmarkEveryCallMisses(b *testing.B) {
	for _, n := range sizes[1:3] {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			calls, path := newWorkload(apiURL, n), filepath.Join(b.TempDir(), "x.take")
			u := newUpstream(calls)
			recordWithRetake(b, path, u, calls)
			var report string
			race(b, n, replayFloor(b, path, u, calls), contender{"retake", func() {
				s, err := replay.Open(path)
				require.NoError(b, err)
				for _, c := range calls {
					c.url = strings.Replace(c.url, "/orders/", "/invoices/", 1) + "?v=2"
					if resp, err := c.send(s.Client()); err == nil {
						resp.Body.Close()
					}
				}
				report = s.Close().Error()
			}})
			b.ReportMetric(float64(len(report)), "report-bytes")
		})
	}
}

func withVCR(b *testing.B, name string, mode recorder.Mode, u upstream, calls []call) contender {
	return contender{"govcr", func() {
		r, err := recorder.New(name, recorder.WithMode(mode), recorder.WithRealTransport(u), recorder.WithSkipRequestLatency(true))
		require.NoError(b, err)
		run(b, r.GetDefaultClient(), calls)
		require.NoError(b, r.Stop())
	}}
}

// BenchmarkPeers stops at 1,000 calls, because go-vcr's replay is quadratic.
// httpreplay is a proxy, so it records from a server on loopback and is left
// out of the recording race.
func BenchmarkPeers(b *testing.B) {
	log.SetOutput(io.Discard) // httpreplay's proxy logs each start
	defer log.SetOutput(os.Stderr)
	for _, n := range sizes[:2] {
		dir, u := b.TempDir(), newUpstream(newWorkload("", n))
		server := httptest.NewServer(u)
		calls := newWorkload(server.URL, n)
		take, cassette, proxyLog := filepath.Join(dir, "x.take"), filepath.Join(dir, "x"), filepath.Join(dir, "x.replay")
		recorders := []contender{
			{"floor", func() { run(b, &http.Client{Transport: u}, calls) }},
			{"retake", func() { recordWithRetake(b, take, u, calls) }},
			withVCR(b, cassette, recorder.ModeRecordOnly, u, calls),
		}
		for _, c := range recorders {
			c.do()
		}
		proxy, err := httpreplay.NewRecorder(proxyLog, nil)
		require.NoError(b, err)
		run(b, proxy.Client(), calls)
		require.NoError(b, proxy.Close())
		server.Close()

		b.Run(fmt.Sprint("record/", n), func(b *testing.B) { race(b, n, recorders...) })
		b.Run(fmt.Sprint("replay/", n), func(b *testing.B) {
			race(b, n, replayFloor(b, take, u, calls), replayWithRetake(b, take, calls), withVCR(b, cassette, recorder.ModeReplayOnly, u, calls),
				contender{"httpreplay", func() {
					r, err := httpreplay.NewReplayer(proxyLog)
					require.NoError(b, err)
					run(b, r.Client(), calls)
					require.NoError(b, r.Close())
				}})
		})
	}
}
