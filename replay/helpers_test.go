package replay_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retake/retake/replay"
)

// An api answers each request with its target and a running count.
type api struct {
	*httptest.Server
	hits atomic.Int64
}

func newAPI(t *testing.T) *api {
	a := &api{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s #%d", r.URL.RequestURI(), a.hits.Add(1))
	}))
	t.Cleanup(a.Close)
	return a
}

// fetch returns the body, or else the error's text: it swallows every failure.
func fetch(s *replay.Session, url string) string {
	resp, err := s.Client().Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

// gets returns a test that fetches each target in turn.
func (a *api) gets(targets ...string) func(*replay.Session) {
	return func(s *replay.Session) {
		for _, target := range targets {
			fetch(s, a.URL+target)
		}
	}
}

// findings counts the places that a report points to.
func findings(output string) int { return strings.Count(output, "test.take:") }
