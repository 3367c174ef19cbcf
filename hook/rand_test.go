package hook_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

func TestStreamsDependOnTheirNameAndTheRecordingAlone(t *testing.T) {
	got := map[string][]uint64{}
	draw := func(names ...string) func(*replay.Session) {
		clear(got)
		return func(s *replay.Session) {
			for _, name := range names {
				got[name] = append(got[name], s.Rand(name).Uint64())
			}
		}
	}
	r := testkit.Record(t, draw("a", "a", "b"))
	a, b := got["a"], got["b"]
	assert.NotEqual(t, a[0], a[1])
	assert.NotEqual(t, a[0], b[0])
	for _, mode := range []string{"replay", "record", "add", "accept", "drift"} {
		assert.False(t, r.Run(mode, draw("c", "b", "a", "a")).Failed, mode)
		assert.Equal(t, [][]uint64{a, b}, [][]uint64{got["a"], got["b"]}, mode)
	}
	testkit.Record(t, draw("a", "a"))
	assert.NotEqual(t, a, got["a"])
}
