package sdk_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// echoSocket greets, then echoes. It pings on "ping" and closes on "quit".
func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"echo"}, CompressionMode: websocket.CompressionContextTakeover})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // it may be closed already
	conn.SetReadLimit(-1)
	for kind, data := websocket.MessageText, []byte("welcome"); err == nil; kind, data, err = conn.Read(r.Context()) {
		switch string(data) {
		case "quit":
			_ = conn.Close(4001, "as you wish")
			return
		case "ping":
			go conn.Ping(r.Context()) //nolint:errcheck // the pong is beside the point
		}
		_ = conn.Write(r.Context(), kind, data)
	}
}

func dial(t *testing.T, s *replay.Session, url string, mode websocket.CompressionMode) *websocket.Conn {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel() // the connection outlives it
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: s.Client(), Subprotocols: []string{"echo"}, CompressionMode: mode})
	require.NoError(t, err)
	conn.SetReadLimit(-1)
	_, greeting, err := conn.Read(s.Context())
	require.NoError(t, err)
	assert.Equal(t, "welcome echo", string(greeting)+" "+conn.Subprotocol())
	return conn
}

func say(s *replay.Session, conn *websocket.Conn, kind websocket.MessageType, message string) (websocket.MessageType, string, error) {
	if err := conn.Write(s.Context(), kind, []byte(message)); err != nil {
		return 0, "", err
	}
	kind, answer, err := conn.Read(s.Context())
	return kind, string(answer), err
}

func TestWebSocket(t *testing.T) {
	for name, mode := range map[string]websocket.CompressionMode{"plain": websocket.CompressionDisabled, "compressed": websocket.CompressionContextTakeover} {
		t.Run(name, func(t *testing.T) {
			file := roundTrip(t, http.HandlerFunc(echoSocket), func(s *replay.Session, url, key string) {
				conn := dial(t, s, url+"?token="+key, mode)
				padding := strings.Repeat("pad ", 200) // only long messages are compressed
				_, _, err := say(s, conn, websocket.MessageText, `{"password":"`+key+`","access_token":"planted-in-a-message","pad":"`+padding+`"}`)
				require.NoError(t, err)
				for _, message := range []string{"hello", "", "ping", padding, padding, strings.Repeat("large\n", 20_000), "\x00\xff"} {
					want := websocket.MessageText
					if message == "\x00\xff" {
						want = websocket.MessageBinary
					}
					kind, answer, err := say(s, conn, want, message)
					require.NoError(t, err)
					assert.Equal(t, want, kind)
					assert.True(t, message == answer)
				}
				closed := conn.CloseRead(s.Context()) // a pong needs a reader
				assert.NoError(t, conn.Ping(s.Context()))
				assert.NoError(t, conn.Close(websocket.StatusNormalClosure, "done"))
				<-closed.Done()
			})
			assert.Contains(t, file.Text(), "-- sent text\n: hello\n-- received text\n: hello\n")
		})
	}
}

func TestWebSocketClosedByTheServer(t *testing.T) {
	roundTrip(t, http.HandlerFunc(echoSocket), func(s *replay.Session, url, _ string) {
		conn := dial(t, s, url, websocket.CompressionDisabled)
		defer conn.CloseNow() //nolint:errcheck // it is closed already
		_, _, err := say(s, conn, websocket.MessageText, "quit")
		assert.ErrorIs(t, err, websocket.CloseError{Code: 4001, Reason: "as you wish"})
	})
}

func TestWebSocketDivergence(t *testing.T) {
	server := serve(t, http.HandlerFunc(echoSocket))
	talk := func(messages ...string) func(*replay.Session) {
		return func(s *replay.Session) {
			conn := dial(t, s, server.URL, websocket.CompressionDisabled)
			for _, message := range messages {
				_, _, _ = say(s, conn, websocket.MessageText, message) // swallowed errors must still fail
			}
			_ = conn.Close(websocket.StatusNormalClosure, "")
		}
	}
	login := func(room string) string { return `{"room":"` + room + `","token":"` + credential + `"}` }
	file := testkit.Record(t, talk(login("red"), "two"))
	server.Close()
	file.Passes(talk(`{"token":"dummy", "room":"red"}`, "two"))

	changed := file.Fails(talk(login("blue"), "two"))
	assert.Regexp(t, `(?s)test.take:\d+.*changed message 1.*\$\.sent\[0\]\.room.*red.*blue`, changed)
	assertNoCredential(t, changed)
	assert.Contains(t, file.Fails(talk(login("red"))), "message 2 was recorded but never sent")
	assert.Contains(t, file.Fails(talk(login("red"), "two", "three")), "more was sent than the 2 recorded")
}
