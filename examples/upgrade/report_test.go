//go:build !v60

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/replay"
)

// TestReport checks that one replay of v60's recording finds all that v93 changed.
func TestReport(t *testing.T) {
	s, err := replay.Open("testdata/TestTriage.take")
	require.NoError(t, err)
	observe := func(name string, result any) { s.Observe(name, result) }
	require.NoError(t, triage(s.Context(), s.Client(), s.Secret("GITHUB_TOKEN"), observe))

	err = s.Close()
	require.Error(t, err)
	failures, notes, _ := strings.Cut(err.Error(), "note: ")
	assert.Contains(t, failures, `$.request.path: recorded "/repos/acme/shop/environments/prod/eu", replayed "/repos/acme/shop/environments/prod%2Feu"`)
	assert.Contains(t, failures, `$.request.body.labels: recorded [], replayed nothing`)
	assert.Contains(t, failures, `$.observed['properties decode']: recorded false, replayed true`)
	assert.Contains(t, failures, `recorded "*github.ErrorResponse", replayed "*github.RateLimitError"`)
	assert.Equal(t, 4, strings.Count(failures, "If the change is right"))
	assert.Contains(t, notes, "the request header Accept changed")
}
