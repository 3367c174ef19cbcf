package retake_test

import (
	"compress/gzip"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/hook"
	"github.com/retake/retake/hook/sqlhook"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
	"github.com/retake/retake/transport"
)

// The files in testdata/v1 were written by the first release, and must replay in
// every later one. Never regenerate or edit them. Each holds what the code here
// saw when it was recorded, so a change in how a file is read is a divergence.

const v1Server = "http://localhost:8082"

func inVersion1(t *testing.T) {
	t.Setenv("RETAKE_MODE", "replay")
	t.Chdir("testdata/v1") // whose retake.yaml uses every key
}

func TestVersion1Calls(t *testing.T) {
	inVersion1(t)
	replay.Run(t, func(t *testing.T, s *replay.Session) {
		v1HTTP(t, s)
		v1Conversation(t, s)
		v1Hooks(t, s)
		v1SQL(t, s, noDatabase{})
	}, replay.File("calls.take"))
}

func TestVersion1Program(t *testing.T) {
	inVersion1(t)
	replay.Program(t, "program.take", v1Main)
}

func TestVersion1Inbound(t *testing.T) {
	inVersion1(t)
	replay.Handler(t, "cases", func(*replay.Session) http.Handler { return v1Handler() })
}

func v1HTTP(t *testing.T, s *replay.Session) {
	for _, path := range []string{"/json", "/gzip", "/binary", "/events", "/trailer", "/cut"} {
		req, err := http.NewRequest(http.MethodPost, v1Server+path+"?api_key="+s.Secret("V1_KEY"), strings.NewReader(`{"ssn":"078-05-1120"}`))
		require.NoError(t, err)
		req.Header.Set("Accept-Encoding", "gzip")
		resp, err := s.Client().Do(req)
		require.NoError(t, err)
		var body io.Reader = resp.Body
		if resp.Header.Get("Content-Encoding") == "gzip" {
			body, err = gzip.NewReader(body)
			require.NoError(t, err)
		}
		data, err := io.ReadAll(body)
		s.Observe(path, map[string]any{"status": resp.Status, "type": resp.Header["Content-Type"], "body": data, "trailer": resp.Trailer, "error": err})
		require.NoError(t, resp.Body.Close())
	}
	_, err := s.Client().Get("http://127.0.0.1:1/")
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
	s.Observe("refused", err)
}

func v1Conversation(t *testing.T, s *replay.Session) {
	req, err := http.NewRequest(http.MethodGet, v1Server+"/upgrade", nil)
	require.NoError(t, err)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := s.Client().Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	_, err = io.WriteString(resp.Body.(io.Writer), "hello\n")
	require.NoError(t, err)
	reply, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	s.Observe("reply", reply)
}

func v1Hooks(t *testing.T, s *replay.Session) {
	start := s.Clock().Now()
	s.Clock().Sleep(20 * time.Millisecond)
	ticker := s.Clock().NewTicker(20 * time.Millisecond)
	tick := <-ticker.Chan()
	ticker.Stop()
	s.Observe("times", fmt.Sprint(start, tick, s.Clock().Now()))
	s.Observe("random", s.Rand("id").Uint64())

	flags, err := hook.Call(s.Context(), "flags", []string{"beta"}, func() (map[string]bool, error) { return map[string]bool{"beta": s.Recording()}, nil })
	require.NoError(t, err)
	s.Observe("flags", flags)
	_, err = hook.Call(s.Context(), "read", "missing", func() ([]byte, error) { return os.ReadFile("missing") })
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func v1SQL(t *testing.T, s *replay.Session, connector driver.Connector) {
	db := sql.OpenDB(sqlhook.Wrap(connector))
	defer db.Close()
	tx, err := db.BeginTx(s.Context(), nil)
	require.NoError(t, err)
	result, err := tx.ExecContext(s.Context(), "CREATE TABLE t\n(n INTEGER, f REAL, s TEXT, b BLOB, at TIMESTAMP, nil TEXT)")
	require.NoError(t, err)
	require.NotNil(t, result)
	_, err = tx.ExecContext(s.Context(), "INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", 1, 2.0, "é", []byte{0xff}, time.Unix(1e9, 0).UTC(), nil)
	require.NoError(t, err)
	var row [6]any
	require.NoError(t, tx.QueryRowContext(s.Context(), "SELECT * FROM t").Scan(&row[0], &row[1], &row[2], &row[3], &row[4], &row[5]))
	require.NoError(t, tx.Commit())
	s.Observe("row", fmt.Sprintf("%#v", row))
}

type noDatabase struct{ driver.Connector }

func (noDatabase) Connect(context.Context) (driver.Conn, error) {
	return nil, errors.New("a replay opens no database")
}

func v1Main() {
	record.Attach(context.Background())
	input, _ := io.ReadAll(os.Stdin)
	resp, err := http.Get(v1Server + "/json")
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s %q\n", os.Args[1], input)
	fmt.Fprintln(os.Stderr, resp.Status)
	os.Exit(3)
}

func v1Handler() http.Handler {
	client := &http.Client{Transport: transport.Wrap(nil)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, v1Server+"/json", nil)
		resp, err := client.Do(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		_, _ = io.Copy(w, io.MultiReader(r.Body, resp.Body))
	})
	return mux
}
