package main

import (
	"cmp"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retake/retake/replay"
)

// TestCases needs neither the warehouse nor the database.
func TestCases(t *testing.T) {
	s, err := newShop("missing/orders.db", "http://localhost:8081", "local-token")
	require.NoError(t, err)
	defer s.db.Close()
	replay.Handler(t, cmp.Or(os.Getenv("CASES"), "testdata/cases"), func(*replay.Session) http.Handler {
		return s.routes()
	})
}
