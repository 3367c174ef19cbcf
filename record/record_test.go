package record_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/hook"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

func ExampleCreate() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"name":"Ada","ssn":"078-05-1120"}`)
	}))
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "run.take")
	show := func(client *http.Client) {
		resp, err := client.Get(server.URL + "/me")
		if err != nil {
			log.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		fmt.Println(string(body))
	}

	r, err := record.Create(path, record.Redact("$..ssn"))
	if err != nil {
		log.Fatal(err)
	}
	show(&http.Client{Transport: r.Transport(nil)})
	if err := r.Close(); err != nil {
		log.Fatal(err)
	}

	server.Close()
	s, err := replay.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	show(s.Client())
	fmt.Println(s.Close())
	// Output:
	// {"name":"Ada","ssn":"078-05-1120"}
	// {"name":"Ada","ssn":"REDACTED-ssn-1"}
	// <nil>
}

func ExampleAttach() {
	// The first line of main. Unless retake started the process, it does nothing.
	ctx := record.Attach(context.Background())
	fmt.Println(ctx == context.Background())
	// Output: true
}

func TestCloseListsCallsThatHadNoContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "run.take")
	r, err := record.Create(path)
	require.NoError(t, err)
	one := func() (int, error) { return 1, nil }
	for name, ctx := range map[string]context.Context{"kept": r.Context(t.Context()), "lost": t.Context()} {
		n, err := hook.Call(ctx, name, nil, one)
		require.NoError(t, err)
		require.Equal(t, 1, n)
	}
	require.ErrorContains(t, r.Close(), "call lost was not recorded")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(text), "== call kept")
}

func TestCreateFailsBeforeAnyWork(t *testing.T) {
	dir := t.TempDir()
	_, err := record.Create(dir)
	require.ErrorContains(t, err, "name of a file")
	_, err = record.Create(filepath.Join(dir, "x.take"), record.Redact("ssn["))
	require.ErrorContains(t, err, "ssn[")

	r, err := record.Create(filepath.Join(dir, "x.take"))
	require.NoError(t, err)
	_, err = record.Create(filepath.Join(dir, "x.take"))
	require.ErrorContains(t, err, "two sessions would write")
	require.NoError(t, r.Close())
}
