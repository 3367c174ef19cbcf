//go:build v60 || upgraded

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retake/retake/replay"
)

// TestTriage was recorded with -tags v60, against ./server, and passes with that
// tag. With -tags upgraded it fails, and says what v93 does differently.
func TestTriage(t *testing.T) {
	replay.Run(t, func(t *testing.T, s *replay.Session) {
		observe := func(name string, result any) { s.Observe(name, result) }
		require.NoError(t, triage(s.Context(), s.Client(), s.Secret("GITHUB_TOKEN"), observe))
	})
}
