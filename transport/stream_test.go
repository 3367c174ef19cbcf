package transport_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
)

// endless sends an event at once, and another each time that pace says so.
func endless(pace pacer, contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pace.reset()
		w.Header().Set("Content-Type", contentType)
		for i := 0; i == 0 || pace.wait(r); i++ {
			flush(w, fmt.Sprintf("data: %d\n\n", i))
		}
	}
}

func (c *caller) open(req *http.Request) *http.Response {
	resp := c.do(req)
	require.NotNil(c.t, resp, c.String())
	return resp
}

func streamCases() []wireCase {
	pace := newPacer()
	events := endless(pace, "text/event-stream")
	return []wireCase{
		{name: "endless event stream", serve: events, saw: []string{`read "data: 2\n\n"`, "closed"}, call: func(c *caller) {
			body := c.open(c.request("GET", "/", nil)).Body
			c.readOnce(body)
			for range 2 {
				pace.next()
				c.readOnce(body)
			}
			c.note("close: %v", body.Close())
			c.readOnce(body)
		}},
		{name: "read after an early close", serve: reply("small"), saw: []string{"closed"}, call: func(c *caller) {
			body := c.open(c.request("GET", "/", nil)).Body
			c.note("close: %v", body.Close())
			c.readOnce(body)
		}},
		{name: "cut body", serve: reply("half", "Content-Length", "8"), saw: []string{`"half"`, "is unexpected EOF"}},
		{name: "aborted stream", saw: []string{`read "half"`, "error"}, serve: func(w http.ResponseWriter, r *http.Request) {
			pace.reset()
			flush(w, "half")
			pace.wait(r)
			panic(http.ErrAbortHandler)
		}, call: func(c *caller) {
			resp := c.open(c.request("GET", "/", nil))
			c.readOnce(resp.Body)
			pace.next()
			c.finish(resp)
		}},
		{name: "cancelled between reads", serve: events, saw: []string{"is context canceled"}, call: func(c *caller) {
			ctx, cancel := context.WithCancel(context.Background())
			resp := c.open(c.request("GET", "/", nil).WithContext(ctx))
			c.readOnce(resp.Body)
			cancel()
			c.finish(resp)
		}},
		{name: "cancelled after a long silence", only: http1, serve: events, saw: []string{"context: context canceled"}, call: func(c *caller) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			resp := c.open(c.request("GET", "/", nil).WithContext(ctx))
			time.AfterFunc(600*time.Millisecond, cancel)
			c.finish(resp)
			c.note("context: %v", ctx.Err())
		}},
		{name: "Client.Timeout in the body", serve: events, saw: []string{"while reading body"}, call: func(c *caller) {
			c.Timeout = 400 * time.Millisecond
			c.fetch(c.request("GET", "/", nil))
		}},
	}
}

// shout answers each line in capitals.
func shout(w io.Writer, r io.Reader, flush func()) {
	for lines := bufio.NewScanner(r); lines.Scan(); flush() {
		fmt.Fprintln(w, strings.ToUpper(lines.Text()))
	}
	fmt.Fprintln(w, "bye")
}

func duplex(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	flush(w, "")
	shout(w, r.Body, w.(http.Flusher).Flush)
}

func (c *caller) converse(w io.Writer, r io.Reader, lines ...string) {
	for _, line := range lines {
		_, err := fmt.Fprintln(w, line)
		c.noteError(err)
		c.readOnce(r)
	}
}

func duplexCall(length int64, lines ...string) func(*caller) {
	return func(c *caller) {
		r, w := io.Pipe()
		req := c.request("POST", "/", r)
		req.ContentLength = length
		resp := c.open(req)
		c.converse(w, resp.Body, lines...)
		_ = w.Close()
		c.finish(resp)
	}
}

func (c *caller) expecting(body io.Reader) *http.Request {
	req := c.traced(c.request("PUT", "/", body), nil)
	req.Header.Set("Expect", "100-continue")
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{Got100Continue: func() { c.note("go on") }}))
}

func uploadCases() []wireCase {
	patient := func(t *http.Transport) { t.ExpectContinueTimeout = time.Minute }
	return []wireCase{
		{name: "upload through a pipe", serve: echo, saw: []string{`"012"`}, call: func(c *caller) {
			r, w := io.Pipe()
			go func() {
				defer w.Close()
				for i := range 3 {
					fmt.Fprint(w, i)
				}
			}()
			c.fetch(c.request("POST", "/", r))
		}},
		{name: "upload with a trailer", serve: echo, saw: []string{`"data"`}, call: func(c *caller) {
			req := c.request("POST", "/", io.MultiReader(strings.NewReader("data")))
			req.Trailer = http.Header{"X-Sum": {"4"}}
			c.fetch(req)
		}},
		{name: "upload that fails", serve: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, saw: []string{"is " + errOwn.Error()},
			only: http1, base: func(t *http.Transport) { t.DialContext = dialSink }, call: func(c *caller) {
				c.fetch(c.request("POST", "/", io.MultiReader(strings.NewReader("data"), iotest.ErrReader(errOwn))))
			}},
		{name: "100-continue", serve: echo, base: patient, saw: []string{"go on", "interim 100", `"data"`}, call: func(c *caller) { c.fetch(c.expecting(strings.NewReader("data"))) }},
		{name: "100-continue refused", serve: status(403), base: patient, saw: []string{"403"}, call: func(c *caller) { c.fetch(c.expecting(strings.NewReader("data"))) }},
		{name: "100-continue refused to a silent pipe", serve: status(403), base: patient, saw: []string{"403"}, call: func(c *caller) {
			r, w := io.Pipe()
			defer w.Close()
			req := c.expecting(r)
			req.ContentLength = 100
			c.fetch(req)
		}},
		{name: "full duplex", serve: duplex, call: duplexCall(0, "one", "two"), saw: []string{`read "TWO\n"`, "bye"}, file: []string{"-- sent\n| one\n-- received\n| ONE\n"}},
		{name: "full duplex of a known length", serve: duplex, saw: []string{"TWO"}, call: func(c *caller) {
			r, w := io.Pipe()
			req := c.request("POST", "/", r)
			req.ContentLength = 8
			resp := c.open(req)
			c.converse(w, resp.Body, "one")
			fmt.Fprintln(w, "two")
			_ = w.Close()
			c.finish(resp)
		}},
		{name: "accepted before an endless upload ends", only: http2, serve: reply("enough"), saw: []string{"enough"}, call: func(c *caller) {
			r, w := io.Pipe()
			go func() {
				for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
					_, err = io.WriteString(w, "more\n")
				}
			}()
			c.fetch(c.request("POST", "/", r))
		}},
		{name: "upgrade", only: http1, saw: []string{"101", `read "TWO\n"`, "bye"}, serve: raw(func(conn net.Conn, r io.Reader) {
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: shout\r\n\r\n")
			shout(conn, r, func() {})
		}), call: func(c *caller) {
			ctx, cancel := context.WithCancel(context.Background())
			req := c.request("GET", "/", nil).WithContext(ctx)
			req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"shout"}}
			resp := c.open(req)
			cancel()
			c.converse(resp.Body.(io.Writer), resp.Body, "one", "two")
			c.noteError(resp.Body.(interface{ CloseWrite() error }).CloseWrite())
			c.finish(resp)
		}},
	}
}

// dialSink returns a connection that takes everything and never answers.
func dialSink(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	return near, nil
}
