package verdict

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichCollectedResultsCount(t *testing.T) {
	// An entry is "build process id outcome"; the test is the id up to any #.
	for name, test := range map[string]struct {
		entries []string
		want    string
	}{
		"finished":                {[]string{"b 1 A begun", "b 1 A pass"}, "A pass"},
		"died":                    {[]string{"b 1 A pass", "b 2 A begun"}, "A fail"},
		"-count=2":                {[]string{"b 1 A fail", "b 1 A pass"}, "A fail"},
		"died in the second run":  {[]string{"b 1 A begun", "b 1 A pass", "b 1 A begun"}, "A fail"},
		"retried":                 {[]string{"b 1 A fail", "b 1 B fail", "b 2 A pass"}, "A flaky, B fail"},
		"skipped on the retry":    {[]string{"b 1 A fail", "b 2 A skip"}, "A fail"},
		"broken since":            {[]string{"b 1 A pass", "b 2 A fail"}, "A fail"},
		"mended":                  {[]string{"old 1 A fail", "new 2 A pass"}, "A pass"},
		"not run since the build": {[]string{"old 1 A pass", "old 1 B fail", "new 2 C pass"}, "B fail, C pass"},
		"two sessions":            {[]string{"b 1 A fail", "b 1 A#2 pass"}, "A fail, A#2 pass"},
		"a session less":          {[]string{"old 1 A pass", "old 1 A#2 fail", "new 2 A pass"}, "A pass"},
	} {
		dir := t.TempDir()
		for i, line := range test.entries {
			f := strings.Fields(line)
			e := entry{Version: Version, Build: f[0], Process: f[1], Time: time.Unix(int64(i), 0), Begun: f[3] == "begun",
				Case: Case{ID: f[2], Package: "p", Test: strings.Split(f[2], "#")[0], Skipped: f[3] == "skip"}}
			if f[3] == "fail" {
				e.Case.Findings = []Finding{{Kind: Unused}}
			}
			require.NoError(t, writeJSON(filepath.Join(dir, collectedDir, rand.Text()+".json"), e))
		}
		v, err := Load(dir)
		require.NoError(t, err)
		var got []string
		for _, r := range v.Cases {
			outcome := "pass"
			if len(r.Findings) > 0 {
				outcome = "fail"
			} else if len(r.Earlier) > 0 {
				outcome = "flaky"
			}
			got = append(got, fmt.Sprint(r.ID, " ", outcome))
		}
		assert.Equal(t, test.want, strings.Join(got, ", "), name)
	}
}

func TestStable(t *testing.T) {
	for a, b := range map[string]string{
		"at /home/ci/shop/a_test.go:12: no":    `at C:\src\shop\a_test.go:40: no`,
		"open /tmp/TestA123/001/x":             `open /var/folders/TestA98/001/x`,
		"dial 127.0.0.1:4001, after 1.2s":      "dial 127.0.0.1:50002, after 980ms",
		"got (*shop.Order)(0xc000012345), nil": "got (*shop.Order)(0xc0009abcde), nil",
	} {
		assert.Equal(t, Stable(a), Stable(b))
	}
	for _, value := range []string{"GET /v1/orders/7", "got 5s, want 1.5s", "retry after 5s", "sum 0xdeadbeef00", "https://example.com/x"} {
		assert.Equal(t, value, Stable(value))
	}
}
