// Package govcr_test records with the real go-vcr, imports the cassette with the
// retake command, and replays it with the server gone.
package govcr_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/dnaeon/go-vcr.v4/pkg/recorder"

	"github.com/retake/retake/replay"
)

const apiKey = "k7Qw93ZpLm20"

func newAPI() http.Handler {
	var polls atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	mux.HandleFunc("/accept", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/job", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "poll ", polls.Add(1)) })
	mux.Handle("/old", http.RedirectHandler("/job", http.StatusFound))
	mux.HandleFunc("/zipped", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zw := gzip.NewWriter(w)
		defer zw.Close()
		fmt.Fprint(zw, "plain text")
	})
	mux.HandleFunc("/events", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Trailer", "Events")
		fmt.Fprint(w, "data: one\r\n\r\ndata: två \r\n\r\n")
		w.Header().Set("Events", "2")
	})
	return mux
}

// An answer is all that a caller can see of a response.
type answer struct {
	Status, Proto, Body string
	Header, Trailer     http.Header
	Length              int64
	Uncompressed        bool
	TransferEncoding    []string
}

// work is the code under test.
func work(t *testing.T, client *http.Client, base, key string) (answers []answer) {
	ask := func(method, path, body string, header ...string) {
		req, err := http.NewRequest(method, base+path, strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+key)
		if header != nil {
			req.Header.Set(header[0], header[1])
		}
		resp, err := client.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		data, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		answers = append(answers, answer{resp.Status, resp.Proto, string(data), resp.Header, resp.Trailer, resp.ContentLength, resp.Uncompressed, resp.TransferEncoding})
	}
	var upload bytes.Buffer
	form := multipart.NewWriter(&upload) // with another boundary on each run
	require.NoError(t, form.WriteField("note", "hello"))
	require.NoError(t, form.Close())

	ask("POST", "/echo", `{"sku":"tea-1"}`, "Content-Type", "application/json")
	ask("PUT", "/echo", "\x00\xff\xfe")
	ask("PUT", "/echo", "two lines\n  and a space \n\n")
	ask("POST", "/accept", url.Values{"client_secret": {key}}.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	ask("POST", "/accept", upload.String(), "Content-Type", form.FormDataContentType())
	ask("GET", "/job", "")
	ask("GET", "/old", "")
	ask("HEAD", "/job", "")
	ask("GET", "/zipped", "")
	ask("GET", "/zipped", "", "Accept-Encoding", "gzip")
	ask("GET", "/events", "")
	ask("GET", "/missing?api_key="+key, "")
	return answers
}

func TestCassetteReplaysAfterImport(t *testing.T) {
	t.Setenv("RETAKE_MODE", "replay")
	dir := t.TempDir()
	server := httptest.NewServer(newAPI())
	defer server.Close()
	r, err := recorder.New(filepath.Join(dir, "shop"), recorder.WithSkipRequestLatency(true))
	require.NoError(t, err)
	recorded := work(t, r.GetDefaultClient(), server.URL, apiKey)
	require.NoError(t, r.Stop())
	server.Close()

	recording := filepath.Join(dir, "shop.take")
	cmd := exec.Command("go", "run", "./cmd/retake", "import", filepath.Join(dir, "shop.yaml"), "-o", recording)
	cmd.Dir = "../../.."
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "(go-vcr 2, 13 calls)")
	text, err := os.ReadFile(recording)
	require.NoError(t, err)
	assert.NotContains(t, string(text), apiKey)

	for name, key := range map[string]func(*replay.Session) string{
		"real key": func(*replay.Session) string { return apiKey },
		"Secret":   func(s *replay.Session) string { return s.Secret("SHOP_KEY") },
	} {
		t.Run(name, func(t *testing.T) {
			s := replay.Start(t, replay.File(recording))
			assert.Equal(t, recorded, work(t, s.Client(), server.URL, key(s)))
		})
	}
}
