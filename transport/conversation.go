package transport

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/verdict"
	"github.com/retake/retake/internal/view"
	"github.com/retake/retake/internal/websocket"
)

// sendPatience is how much longer than recorded a reply waits for the message
// that it answers.
const sendPatience = 3 * time.Second

// A conversation plays the server's side of a transcript. It holds each
// received part back until the program has sent all that came before it.
type conversation struct {
	s      *session.Session
	e      *tape.Event
	resp   *http.Response
	ctx    context.Context // ends when the conversation is closed
	cancel context.CancelCauseFunc
	wake   chan struct{}

	// Owned by the reader.
	current  chunks
	received int // index of the last part played

	mu      sync.Mutex
	decoder *websocket.Decoder // nil for plain bytes
	pongs   [][]byte
	awaited int // index of the next "sent" part, or len(e.Parts)
	count   int // of the "sent" parts before it
	pending tape.Buffer
	writes  int // in pending
}

func newConversation(ctx context.Context, s *session.Session, e *tape.Event, req *http.Request, resp *http.Response) *conversation {
	c := &conversation{s: s, e: e, resp: resp, wake: make(chan struct{}, 1), pending: tape.Buffer{Store: s.Store()}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	if isWebSocket(resp) {
		c.decoder = &websocket.Decoder{}
		resp.Header.Set("Sec-WebSocket-Accept", websocket.Accept(req.Header.Get("Sec-WebSocket-Key")))
	}
	c.awaited = c.after(0, view.Sent)
	s.OnEnd(c.end)
	return c
}

// after returns the index of the first part after i with one of the names.
func (c *conversation) after(i int, names ...string) int {
	for i++; i < len(c.e.Parts) && !slices.Contains(names, c.e.Parts[i].Name); i++ {
	}
	return i
}

// listenTo takes what the program sends from a request's body.
func (c *conversation) listenTo(body io.ReadCloser) {
	if body == nil { // it has been sent whole, and was not kept
		c.awaited = len(c.e.Parts)
		return
	}
	context.AfterFunc(c.ctx, func() { _ = body.Close() })
	go func() {
		defer body.Close()
		if _, err := io.Copy(struct{ io.Writer }{c}, body); err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.flush()
			c.check(tape.Part{Name: view.Sent, Title: titleEnd})
		}
	}()
}

func (c *conversation) Write(p []byte) (int, error) {
	if err := contextError(c.ctx); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.decoder == nil {
		c.takeBytes(p)
		return len(p), nil
	}
	for _, m := range c.decoder.Decode(p) {
		if m.Type == websocket.Ping {
			c.pongs = append(c.pongs, websocket.Message{Type: websocket.Pong, Data: m.Data}.Frame())
			c.signal()
		} else if !m.IsKeepAlive() {
			c.check(tape.Part{Name: view.Sent, Title: m.Type, Body: tape.Bytes(m.Data)})
		}
	}
	return len(p), nil
}

// takeBytes cuts a stream into parts as long as the recorded ones. Where a
// secret was masked the length is not known, and it counts writes instead.
func (c *conversation) takeBytes(p []byte) {
	for len(p) > 0 {
		n, complete := len(p), true
		if c.awaited < len(c.e.Parts) && c.e.Parts[c.awaited].Title != titleEnd {
			recorded := c.e.Parts[c.awaited].Body
			if data, _ := recorded.Small(); redact.Contains(string(data)) {
				complete = c.writes >= len(recorded.Breaks)
			} else if missing := recorded.Len() - c.pending.Len(); int64(n) < missing {
				complete = false
			} else {
				n = int(missing)
			}
		}
		_, _ = c.pending.Write(p[:n])
		if c.writes++; complete {
			c.flush()
		}
		p = p[n:]
	}
}

func (c *conversation) flush() {
	body, err := c.pending.Body()
	c.pending, c.writes = tape.Buffer{Store: c.s.Store()}, 0
	if err != nil {
		c.s.Fail(err)
	} else if body.Len() > 0 {
		c.check(tape.Part{Name: view.Sent, Body: body})
	}
}

// isFarewell reports whether a part only ends the conversation. Whether that
// gets out before the connection closes is a race, so it is never required.
func isFarewell(p *tape.Part) bool {
	return p.Title == titleEnd || strings.HasPrefix(p.Title, websocket.Close)
}

func (c *conversation) check(sent tape.Part) {
	switch {
	case c.awaited < len(c.e.Parts):
		c.s.CheckSent(c.e, c.awaited, c.count, sent)
		c.awaited, c.count = c.after(c.awaited, view.Sent), c.count+1
		c.signal()
	case !isFarewell(&sent):
		c.cancel(c.s.ReportIn(c.e, c.e.Request(), verdict.Finding{
			Kind: verdict.UsedUp, Summary: fmt.Sprintf("more was sent than the %d recorded messages", c.count),
		}))
	}
}

func (c *conversation) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *conversation) Read(p []byte) (int, error) {
	for c.current.left() == 0 {
		if err := c.advance(); err != nil {
			return 0, err
		}
	}
	return c.current.read(p)
}

// advance makes the next received part current, or waits for a reason to try again.
func (c *conversation) advance() error {
	next := c.after(c.received, view.Received, view.Error)
	c.mu.Lock()
	awaited, pongs := c.awaited, c.pongs
	c.pongs = nil
	c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case pongs != nil:
		c.current = chunks{body: tape.Bytes(slices.Concat(pongs...))}
		return nil
	case awaited < next || next == len(c.e.Parts):
		return c.wait(awaited)
	}
	p := &c.e.Parts[next]
	switch {
	case p.Name == view.Error:
		return c.s.ReplayError(c.ctx, c.e, p)
	case p.Title == titleEnd:
		playTrailer(c.resp, c.e)
		return io.EOF
	case c.decoder == nil:
		c.current = chunks{body: p.Body}
	default:
		data, err := p.Body.ReadAll()
		if err != nil {
			return err
		}
		c.current = chunks{body: tape.Bytes(websocket.Message{Type: p.Title, Data: data}.Frame())}
	}
	c.received = next
	return nil
}

func (c *conversation) wait(awaited int) error {
	var limit <-chan time.Time
	if awaited < len(c.e.Parts) {
		pause, _ := time.ParseDuration(c.e.Parts[awaited].Attrs.Get(attrAfter)) // 0 if it was short
		timer := time.NewTimer(sendPatience + 2*pause)
		defer timer.Stop()
		limit = timer.C
	}
	select {
	case <-c.wake:
	case <-c.ctx.Done():
	case <-limit:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.flush(); c.awaited == awaited {
			c.cancel(c.reportUnsent())
		}
	}
	return nil
}

func (c *conversation) reportUnsent() error {
	p := &c.e.Parts[c.awaited]
	c.awaited = len(c.e.Parts)
	return c.s.ReportIn(c.e, p, verdict.Finding{Kind: verdict.Unused, Summary: fmt.Sprintf("message %d was recorded but never sent", c.count+1)})
}

func (c *conversation) Close() error {
	c.cancel(net.ErrClosed)
	return nil
}

// end judges what is left when the session ends.
func (c *conversation) end() {
	c.cancel(net.ErrClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flush(); c.awaited < len(c.e.Parts) && !isFarewell(&c.e.Parts[c.awaited]) {
		_ = c.reportUnsent() // nobody is left to return it to
	}
}
