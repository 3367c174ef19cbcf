package hook_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/replay"
)

// TZ is read once, so each run is a process of its own.
func TestTheZoneIsTheRecordedOneWhateverTZ(t *testing.T) {
	if path := os.Getenv("ZONE_TEST_FILE"); path != "" {
		replay.Run(t, func(_ *testing.T, s *replay.Session) {
			now := s.Clock().Now()
			s.Observe("now", []string{now.String(), now.AddDate(0, 6, 0).String(), now.Location().String()})
		}, replay.File(path))
		return
	}
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no TZ")
	}
	path := filepath.Join(t.TempDir(), "zone.take")
	for _, run := range [][2]string{{"record", "Australia/Lord_Howe"}, {"replay", "America/St_Johns"}, {"replay", "UTC"}} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "ZONE_TEST_FILE="+path, "RETAKE_OUT=", "GORACE=atexit_sleep_ms=0", "RETAKE_MODE="+run[0], "TZ="+run[1])
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"Australia/Lord_Howe"`)
}
