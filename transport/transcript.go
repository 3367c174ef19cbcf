package transport

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/view"
	"github.com/retake/retake/internal/websocket"
)

const (
	// titleEnd is the title of the part at which one side stopped sending.
	titleEnd = "end"
	// attrAfter is the pause before a part, if it was long.
	attrAfter = "after"
)

// A transcript records an exchange in which both sides talk, as alternating
// "sent" and "received" parts. A WebSocket's parts are its messages, because
// its frames are masked differently on every run.
type transcript struct {
	call *session.Call
	req  *http.Request
	resp *http.Response

	mu       sync.Mutex
	decoders map[string]*websocket.Decoder // by part name; nil for plain bytes
	last     string                        // the name of the part that is being written
	part     int
	lastTime time.Time
	closed   bool
}

func isWebSocket(resp *http.Response) bool {
	return resp.StatusCode == http.StatusSwitchingProtocols && strings.EqualFold(resp.Header.Get("Upgrade"), "websocket") &&
		resp.Header.Get("Sec-WebSocket-Accept") != ""
}

func newTranscript(call *session.Call, req *http.Request, resp *http.Response) *transcript {
	t := &transcript{call: call, req: req, resp: resp, lastTime: time.Now()}
	if isWebSocket(resp) {
		t.decoders = map[string]*websocket.Decoder{view.Sent: {}, view.Received: {}}
	}
	call.OnEnd(t.close)
	return t
}

func (t *transcript) sent(data []byte, end bool) { t.log(view.Sent, data, end) }

func (t *transcript) log(name string, data []byte, end bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	if t.decoders != nil {
		for _, m := range t.decoders[name].Decode(data) {
			if !m.IsKeepAlive() {
				t.add(tape.Part{Name: name, Title: m.Type, Body: tape.Bytes(m.Data)})
			}
		}
	} else if len(data) > 0 {
		if t.last != name {
			t.add(tape.Part{Name: name})
			t.last = name
		}
		t.call.Write(t.part, data, true)
	}
	if end {
		t.add(tape.Part{Name: name, Title: titleEnd})
		t.last = ""
	}
}

func (t *transcript) add(p tape.Part) {
	if pause := time.Since(t.lastTime); pause > time.Second {
		p.Attrs.Add(attrAfter, pause.Round(time.Second).String())
	}
	t.part, t.lastTime = t.call.Add(p), time.Now()
}

func (t *transcript) read(r io.Reader, p []byte) (int, error) {
	n, err := r.Read(p)
	t.log(view.Received, p[:n], err == io.EOF)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil || t.closed:
	case err == io.EOF:
		noteTrailer(t.call, t.resp)
	default:
		t.closed = true
		err = noteError(t.call, t.req, err, "or context cancellation while reading body")
	}
	return n, err
}

func (t *transcript) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// A recordedDuplex is the response body of a request that is still being sent.
type recordedDuplex struct {
	body io.ReadCloser
	t    *transcript
}

func (d *recordedDuplex) Read(p []byte) (int, error) { return d.t.read(d.body, p) }

func (d *recordedDuplex) Close() error {
	d.t.close()
	return d.body.Close()
}

// A recordedConn is the connection that a 101 response hands over.
type recordedConn struct {
	conn io.ReadWriteCloser
	t    *transcript
}

func (c *recordedConn) Read(p []byte) (int, error) { return c.t.read(c.conn, p) }

func (c *recordedConn) Write(p []byte) (int, error) {
	c.t.sent(p, false) // first, or the reply could be logged before it
	return c.conn.Write(p)
}

func (c *recordedConn) Close() error {
	c.t.close()
	return c.conn.Close()
}
