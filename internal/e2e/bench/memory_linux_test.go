package bench

import (
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

const (
	largeBody = 256 << 20
	envJob    = "BENCH_LARGE_BODY"
)

// BenchmarkLargeBody reports the peak resident memory of a process that
// records, or replays, one body of 256 MB.
func BenchmarkLargeBody(b *testing.B) {
	if job := strings.Fields(os.Getenv(envJob)); len(job) > 0 {
		moveLargeBody(b, job[0], job[1], job[2], os.Getenv(envJob+"_FILE"))
		status, err := os.ReadFile("/proc/self/status")
		require.NoError(b, err)
		_, _ = os.Stdout.Write(status)
		return
	}
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for _, body := range []string{"download binary", "download json", "upload binary", "upload json"} {
		b.Run(body, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "x.take")
			for _, mode := range []string{"record", "replay"} {
				child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkLargeBody$", "-test.benchtime=1x")
				child.Env = append(os.Environ(), envJob+"="+mode+" "+body, envJob+"_FILE="+path)
				out, err := child.CombinedOutput()
				require.NoError(b, err, "%s", out)
				kilobytes, err := strconv.ParseFloat(string(peak.FindSubmatch(out)[1]), 64)
				require.NoError(b, err)
				b.ReportMetric(kilobytes/1024, mode+"-peak-MB")
			}
		})
	}
}

type endlessJSON struct{ offset int }

func (e *endlessJSON) Read(p []byte) (int, error) {
	const line = `{"id":12345,"description":"A sturdy widget for everyday use","price":9.5}` + "\n"
	n := copy(p, line[e.offset:])
	e.offset = (e.offset + n) % len(line)
	return n, nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func moveLargeBody(b *testing.B, mode, direction, content, path string) {
	source := io.LimitReader(rand.NewChaCha8([32]byte{}), largeBody)
	if content == "json" {
		source = io.LimitReader(&endlessJSON{}, largeBody)
	}
	upload, download, want := source, io.Reader(http.NoBody), int64(0)
	if direction == "download" {
		upload, download, want = http.NoBody, source, largeBody
	}
	var transport http.RoundTripper
	var session io.Closer
	if mode == "record" {
		r, err := record.Create(path)
		require.NoError(b, err)
		session, transport = r, r.Transport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
			_, err := io.Copy(io.Discard, req.Body)
			return &http.Response{StatusCode: http.StatusOK, ContentLength: want, Body: io.NopCloser(download)}, err
		}))
	} else {
		s, err := replay.Open(path)
		require.NoError(b, err)
		session, transport = s, s.Transport()
	}
	req, err := http.NewRequest(http.MethodPut, apiURL+"/blob", upload)
	require.NoError(b, err)
	req.Header.Set("Authorization", "Bearer sk_test_4eC39HqLyjWDarjtT1zd")
	resp, err := transport.RoundTrip(req)
	require.NoError(b, err)
	n, err := io.Copy(io.Discard, resp.Body)
	require.NoError(b, err)
	require.Equal(b, want, n)
	require.NoError(b, session.Close())
}
