package replay_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/replay"
	"github.com/retake/retake/transport"
)

// loginRelay takes its caller's login apart, and logs in to backend with it.
func loginRelay(backend string) http.Handler {
	client := &http.Client{Transport: transport.Wrap(nil)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, backend, nil)
		user, password, _ := r.BasicAuth()
		req.SetBasicAuth(user, password)
		if resp, err := client.Do(req); err == nil {
			defer resp.Body.Close()
			_, _ = io.Copy(w, resp.Body)
		}
	})
}

func TestLoginRelayChild(t *testing.T) {
	backend := os.Getenv("RELAY_BACKEND")
	if backend == "" {
		t.Skip("runs in a process of its own")
	}
	replay.Handler(t, ".", func(*replay.Session) http.Handler { return loginRelay(backend) })
}

func TestAServiceThatReadsAMaskedHeaderIsGivenTheRuleThatHelps(t *testing.T) {
	backend := newEcho(t)
	dir := recordCases(t, loginRelay(backend), func(url string) {
		req, _ := http.NewRequest(http.MethodGet, url, nil)
		req.SetBasicAuth("ann", "tr0ub4dor-and-3")
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		resp.Body.Close()
	})
	run := func() (string, error) {
		self, _ := os.Executable()
		cmd := exec.Command(self, "-test.run=^TestLoginRelayChild$")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0", "RELAY_BACKEND="+backend, "NAME=Basic YW5uOmR1bW15")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := run()
	require.Error(t, err)
	assert.NotContains(t, output, "Another case", "there is only this one")
	firstRule := regexp.MustCompile(`  - \{.*`).FindString(output)
	require.Contains(t, firstRule, "set:", output)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "retake.yaml"), []byte("rules:\n"+firstRule), 0o600))
	output, err = run()
	assert.NoError(t, err, output)
}
