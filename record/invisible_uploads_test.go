package record_test

// HTTP/1 decides by many conditions whether to wait for the rest of a request
// and whether to keep the connection. So here every handler meets every upload,
// and the bytes on the wire are compared.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An upload is a request that stalls after first, until the server can do no more.
type upload struct {
	first, rest string
	hangUp      bool // after rest
	closing     bool // the server has keep-alives off
	outer       func(x *run, next http.Handler) http.Handler
}

const (
	post    = "POST / HTTP/1.1\r\nHost: a\r\n"
	opening = `"a long JSON string,` // 20 bytes
	sized   = "Content-Length: 25\r\n\r\n" + opening
	chunked = "Transfer-Encoding: chunked\r\n\r\n14\r\n" + opening + "\r\n"
	large   = 300 << 10 // more than the server discards
)

var uploads = map[string]upload{
	"sized":             {first: post + sized, rest: ` end"`},
	"chunked":           {first: post + chunked, rest: "1\r\n\"\r\n0\r\nSum: 1\r\n\r\n"},
	"large":             {first: fmt.Sprint(post, "Content-Length: ", 20+large, "\r\n\r\n", opening), rest: filler(large)},
	"large chunked":     {first: post + chunked, rest: fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", large, filler(large))},
	"expect":            {first: post + "Expect: 100-continue\r\nContent-Length: 25\r\n\r\n", rest: opening + ` end"`},
	"connection close":  {first: post + "Connection: close\r\n" + sized, rest: ` end"`},
	"HTTP1.0":           {first: "POST / HTTP/1.0\r\nConnection: keep-alive\r\n" + sized, rest: ` end"`},
	"aborted":           {first: post + sized, hangUp: true},
	"aborted chunked":   {first: post + chunked, hangUp: true},
	"broken chunk":      {first: post + chunked, rest: "not a size\r\n", hangUp: true},
	"no keep-alives":    {first: post + sized, rest: ` end"`, closing: true},
	"behind middleware": {first: post + sized, rest: ` end"`, outer: afterwards(func(x *run, _ http.ResponseWriter, _ *http.Request) { x.signal("resumed") })},
	"unknown server": {first: post + sized, rest: ` end"`, closing: true, outer: func(_ *run, next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r.WithContext(context.Background())) })
	}},
}

type handler func(x *run, w http.ResponseWriter, r *http.Request)

func (h handler) in(x *run) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h(x, w, r) })
}

var uploadHandlers = map[string]handler{
	"ignores": func(*run, http.ResponseWriter, *http.Request) {},
	"refuses": func(_ *run, w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusUnauthorized) },
	"refuses and closes": func(_ *run, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusUnauthorized)
	},
	"413 of its own": func(x *run, w http.ResponseWriter, r *http.Request) {
		x.read("handler", r.Body, 5)
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	},
	"413 at a limit": func(x *run, w http.ResponseWriter, r *http.Request) {
		_ = x.readAll("handler", http.MaxBytesReader(w, r.Body, 10))
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	},
	"400 at a limit": func(x *run, w http.ResponseWriter, r *http.Request) {
		x.note("handler", json.NewDecoder(http.MaxBytesReader(w, r.Body, 10)).Decode(new(string)))
		http.Error(w, "bad JSON", http.StatusBadRequest)
	},
	"400 within a limit": func(x *run, w http.ResponseWriter, r *http.Request) {
		x.read("handler", http.MaxBytesReader(w, r.Body, 100), 5)
		w.WriteHeader(http.StatusBadRequest)
	},
	"reads all": func(x *run, _ http.ResponseWriter, r *http.Request) {
		_ = x.readAll("handler", r.Body)
		x.note("handler", "trailer", r.Trailer)
	},
	"closes": func(x *run, _ http.ResponseWriter, r *http.Request) {
		x.note("handler", "closed", r.Body.Close(), r.Body.Close())
		x.read("handler", r.Body, 1)
	},
	"flushes": func(x *run, w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "early")
		x.note("handler", "flushed", http.NewResponseController(w).Flush())
		fmt.Fprint(w, "late")
	},
	"writes much and then reads": func(x *run, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, filler(5000))
		x.read("handler", r.Body, 5)
	},
	"copies a little": func(_ *run, w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, opaque(filler(600))) },
	"full duplex": func(x *run, w http.ResponseWriter, r *http.Request) {
		x.note("handler", "duplex", http.NewResponseController(w).EnableFullDuplex())
		x.read("handler", r.Body, 5)
		fmt.Fprint(w, "enough")
	},
	"hints": func(_ *run, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) },
	"hijacks": func(x *run, w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if assert.NoError(x.t, err) {
			fmt.Fprint(conn, "raw")
			x.read("handler", buffered, len("14\r\n"+opening+"\r\n")+1) // past the stall, since closing would race with returning
			conn.Close()
		}
	},
	"panics": func(*run, http.ResponseWriter, *http.Request) { panic("boom") },
}

func testUploads(t *testing.T) {
	// These show that the harness tells waiting from answering, and closing from keeping.
	want := map[string]string{
		"refuses/sized":             `stalled: "" handler returned true`,
		"refuses/behind middleware": `stalled: "" handler returned true middleware resumed true`,
		"refuses/large":             `stalled: "HTTP/1.1 401`,
		"refuses and closes/sized":  `stalled: "HTTP/1.1 401`,
		"413 at a limit/sized":      `stalled: "HTTP/1.1 413 Request Entity Too Large\r\n`,
		"413 of its own/sized":      "next request",
		"reads all/expect":          `stalled: "HTTP/1.1 100 Continue\r\n\r\n" handler returned false`,
		"reads all/chunked":         "trailer map[Sum:[1]]",
		"reads all/aborted":         "unexpected EOF",
	}
	for handlerName, h := range uploadHandlers {
		for uploadName, u := range uploads {
			name := handlerName + "/" + uploadName
			t.Run(name, func(t *testing.T) {
				assert.Contains(t, compare(t, func(x *run) { u.play(x, h) }), want[name])
			})
		}
	}
}

func (u upload) play(x *run, h handler) {
	service := x.recorded(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer x.signal("returned")
		h(x, w, r)
	}))
	if u.outer != nil {
		service = u.outer(x, service)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /", service)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "next request") })
	server := &http.Server{Handler: mux}
	server.SetKeepAlivesEnabled(!u.closing)
	wire := &tap{Listener: x.listen(), stallAt: len(u.first), stalled: make(chan struct{}), closed: make(chan struct{})}
	x.serve(server, wire)
	conn, err := net.Dial("tcp", wire.Addr().String())
	require.NoError(x.t, err)
	defer conn.Close()

	fmt.Fprint(conn, u.first)
	x.awaitClosed("the server to stall", wire.stalled)
	x.note("wire", "stalled:", wire.take(), "handler returned", x.signalled("returned"), "middleware resumed", x.signalled("resumed"))

	go func() { // the server may never read it all
		fmt.Fprint(conn, u.rest)
		if u.hangUp {
			_ = conn.(*net.TCPConn).CloseWrite()
		} else {
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
		}
	}()
	x.awaitClosed("the server to close", wire.closed)
	x.await("returned")
	x.note("wire", "then:", wire.take())
}

// A tap listens for one connection, and watches the server's end of it.
type tap struct {
	net.Listener
	stallAt int
	stalled chan struct{} // closed when the server wants more than stallAt bytes, or closes
	closed  chan struct{}

	stall, end sync.Once
	mu         sync.Mutex
	read       int
	written    strings.Builder
}

// take returns what the server has written since the last call.
func (t *tap) take() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.written.Reset()
	return []byte(t.written.String())
}

func (t *tap) Accept() (net.Conn, error) {
	conn, err := t.Listener.Accept()
	return tappedConn{conn, t}, err
}

func (t *tap) noteStall() { t.stall.Do(func() { close(t.stalled) }) }

func (t *tap) noteEnd() {
	t.noteStall()
	t.end.Do(func() { close(t.closed) })
}

type tappedConn struct {
	net.Conn
	tap *tap
}

func (c tappedConn) Read(p []byte) (int, error) {
	c.tap.mu.Lock()
	if c.tap.read == c.tap.stallAt {
		c.tap.noteStall()
	}
	c.tap.mu.Unlock()
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.tap.read += n
	return n, err
}

func (c tappedConn) Write(p []byte) (int, error) {
	c.tap.mu.Lock()
	c.tap.written.Write(p)
	c.tap.mu.Unlock()
	return c.Conn.Write(p)
}

// ReadFrom is here because the server buffers differently if its connection has one, as TCP's does.
func (c tappedConn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{c}, r) }

func (c tappedConn) CloseWrite() error {
	defer c.tap.noteEnd()
	return c.Conn.(*net.TCPConn).CloseWrite()
}

func (c tappedConn) Close() error {
	defer c.tap.noteEnd()
	return c.Conn.Close()
}
