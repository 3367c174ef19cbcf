// Package sdk_test records real SDKs against stand-ins on loopback, and replays
// them with no options and no server.
package sdk_test

import (
	"encoding/base64"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// Every credential in these tests has "planted" in it.
const (
	credential    = "planted-credential-0123456789"
	credentialEnv = "RETAKE_TEST_CREDENTIAL"
)

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// A scenario uses an SDK and asserts on what it returns.
type scenario func(s *replay.Session, url, key string)

// roundTrip records use against a new server, and replays it with that stopped.
func roundTrip(t *testing.T, handler http.Handler, use scenario) *testkit.Recording {
	server := serve(t, handler)
	file := testkit.Record(t, func(s *replay.Session) { use(s, server.URL, credential) })
	server.Close()
	replayWithEveryKey(t, file, server.URL, use)
	return file
}

func replayWithEveryKey(t *testing.T, file *testkit.Recording, url string, use scenario) {
	assertNoCredential(t, file.Text())
	for name, key := range map[string]func(*replay.Session) string{
		"the real key": func(*replay.Session) string { return credential },
		"a dummy":      func(*replay.Session) string { return "dummy" },
		"Secret":       func(s *replay.Session) string { return s.Secret(credentialEnv) },
	} {
		result := file.Run("replay", func(s *replay.Session) { use(s, url, key(s)) })
		assert.False(t, result.Failed, "with %s", name)
		assert.Empty(t, result.Output, "with %s", name)
	}
}

func assertNoCredential(t *testing.T, text string) {
	t.Helper()
	assert.NotContains(t, strings.ToLower(text), "planted")
	for shift := range 3 {
		assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte(credential[shift:shift+12])))
	}
}

// inMode runs f through replay.Run, which VirtualTime needs.
func inMode(t *testing.T, mode, path string, f func(*testing.T, *replay.Session), opts ...replay.Option) {
	t.Setenv("RETAKE_MODE", mode)
	require.True(t, t.Run(mode, func(t *testing.T) { replay.Run(t, f, append(opts, replay.File(path), replay.VirtualTime())...) }))
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "test.take") }

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func sendJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// authorized refuses a request that does not carry the real credential.
func authorized(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+credential {
			sendJSON(w, http.StatusUnauthorized, `{}`)
			return
		}
		next.ServeHTTP(w, r)
	})
}
