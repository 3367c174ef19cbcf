package transport_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/replay"
)

// A wireCase is run with no library, recording, and replaying with the server stopped.
type wireCase struct {
	name  string
	only  string // the one protocol that it applies to
	serve http.HandlerFunc
	call  func(*caller) // by default a GET that is read to its end
	base  func(*http.Transport)
	saw   []string // in what the caller saw, so that three runs cannot agree on nothing
	file  []string // in the recording
	// reencoded is set where replay compresses the body again, to another length.
	reencoded bool
}

const http1, http2 = "HTTP1", "HTTP2"

func TestWire(t *testing.T) {
	for _, c := range slices.Concat(messageCases(), codingCases(), streamCases(), uploadCases(), errorCases()) {
		for _, proto := range []string{http1, http2} {
			if c.only == "" || c.only == proto {
				t.Run(c.name+"/"+proto, func(t *testing.T) { c.run(t, proto) })
			}
		}
	}
}

func (c wireCase) run(t *testing.T, proto string) {
	call := func(client *http.Client, url string) string {
		caller := &caller{t: t, Client: client, url: url, reencoded: c.reencoded}
		if c.call == nil {
			caller.fetch(caller.request("GET", "/", nil))
		} else {
			c.call(caller)
		}
		return ports.ReplaceAllString(caller.String(), "$1:PORT")
	}
	server := newServer(t, proto, c.serve, c.base)
	live := call(&http.Client{Transport: server.base}, server.URL)
	liveRequests := server.stop()
	for _, want := range c.saw {
		require.Contains(t, live, want)
	}

	var recording, replaying string
	server = newServer(t, proto, c.serve, c.base)
	file := testkit.Record(t, func(s *replay.Session) { recording = call(s.Client(), server.URL) }, replay.Base(server.base))
	assert.Equal(t, liveRequests, server.stop(), "what the server saw")
	assert.Equal(t, live, recording, "what the caller saw while recording")
	for _, want := range c.file {
		assert.Contains(t, file.Text(), want)
	}

	notes := file.Passes(func(s *replay.Session) { replaying = call(s.Client(), server.URL) })
	assert.Equal(t, live, replaying, "what the caller saw on replay of\n%.3000s", file.Text())
	assert.Empty(t, notes)
}

var ports = regexp.MustCompile(`(127\.0\.0\.1):\d+`)

// A diary collects lines from several goroutines.
type diary struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (d *diary) note(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintf(&d.lines, format+"\n", args...)
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lines.String()
}

// A server notes each request, with as much of its body as the handler read.
type server struct {
	*httptest.Server
	base *http.Transport

	handlers sync.RWMutex // read-locked by each; Close does not wait for them all
	mu       sync.Mutex
	requests []string
}

func newServer(t *testing.T, proto string, serve http.HandlerFunc, adjust func(*http.Transport)) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.handlers.RLock()
		defer s.handlers.RUnlock()
		var body bytes.Buffer
		tapped := r.WithContext(r.Context())
		tapped.Body = io.NopCloser(io.TeeReader(r.Body, &body))
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			seen := fmt.Sprint(r.Proto, r.Method, r.RequestURI, r.Header, r.ContentLength, r.TransferEncoding, r.Trailer, brief(body.Bytes()))
			s.requests = append(s.requests, ports.ReplaceAllString(seen, "$1:PORT"))
		}()
		w.Header().Set("Date", "Mon, 02 Jan 2006 15:04:05 GMT")
		serve(w, tapped)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.EnableHTTP2 = proto == http2; s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(func() { s.stop() })
	if s.base = s.Client().Transport.(*http.Transport); adjust != nil {
		adjust(s.base)
	}
	return s
}

// stop returns the requests, sorted.
func (s *server) stop() []string {
	s.base.CloseIdleConnections()
	s.CloseClientConnections()
	s.Close()
	s.handlers.Lock()
	defer s.handlers.Unlock()
	return slices.Sorted(slices.Values(s.requests))
}

func brief(data []byte) string {
	if len(data) > 400 {
		return fmt.Sprintf("%d bytes %x", len(data), sha256.Sum256(data))
	}
	return fmt.Sprintf("%q", data)
}

// A caller notes everything that it can see of its calls.
type caller struct {
	*http.Client
	diary
	t         *testing.T
	url       string
	reencoded bool
}

func (c *caller) request(method, path string, body io.Reader) *http.Request {
	req, err := http.NewRequest(method, c.url+path, body)
	require.NoError(c.t, err)
	return req
}

// do returns nil if the call failed.
func (c *caller) do(req *http.Request) *http.Response {
	header, url, body, ctx := req.Header.Clone(), req.URL.String(), req.Body, req.Context()
	resp, err := c.Do(req)
	assert.True(c.t, assert.ObjectsAreEqual(header, req.Header) && url == req.URL.String() && body == req.Body && ctx == req.Context(), "the request was changed")
	if err != nil {
		c.noteError(err)
		return nil
	}
	header, length := resp.Header.Clone(), resp.ContentLength
	if c.reencoded {
		header.Del("Content-Length")
		length = min(length, 1)
	}
	c.note("%s %d.%d %q %v length=%d uncompressed=%t %v close=%t trailer=%v from %s %s", resp.Proto, resp.ProtoMajor, resp.ProtoMinor,
		resp.Status, header, length, resp.Uncompressed, resp.TransferEncoding, resp.Close, resp.Trailer, resp.Request.Method, resp.Request.URL)
	return resp
}

func (c *caller) fetch(req *http.Request) {
	if resp := c.do(req); resp != nil {
		c.finish(resp)
	}
}

func (c *caller) finish(resp *http.Response) {
	c.readAll(resp.Body)
	c.note("trailer=%v close: %v", resp.Trailer, resp.Body.Close())
}

func (c *caller) readAll(r io.Reader) {
	data, err := io.ReadAll(r)
	c.note("body %s", brief(data))
	c.noteError(err)
}

func (c *caller) readOnce(r io.Reader) {
	data := make([]byte, 4096)
	n, err := r.Read(data)
	c.note("read %q", data[:n])
	c.noteError(err)
}

var errOwn = errors.New("the caller's own error")

// A streamError is what golang.org/x/net/http2 calls StreamError.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamError) Error() string { return "stream error" }

func (c *caller) noteError(err error) {
	if err == nil {
		return
	}
	c.note("error %q eof=%t", err, err == io.EOF)
	for _, target := range []error{
		context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed,
		syscall.ECONNREFUSED, syscall.ECONNRESET, http.ErrSchemeMismatch, errOwn,
	} {
		if errors.Is(err, target) {
			c.note("is %v", target)
		}
	}
	for link := err; link != nil; link = errors.Unwrap(link) {
		e, ok := link.(net.Error)
		c.note("link %q net=%t timeout=%t", link, ok, ok && e.Timeout())
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		c.note("as OpError %s %s %T", e.Op, e.Net, e.Addr)
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		c.note("as DNSError %s notFound=%t temporary=%t", e.Name, e.IsNotFound, e.IsTemporary)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		c.note("as CertificateVerificationError %v outermost=%t", e.UnverifiedCertificates[0].Subject, errors.Unwrap(err) == error(e))
	}
	if e, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		c.note("as UnknownAuthorityError %v", e.Cert.Subject)
	}
	if e, ok := errors.AsType[x509.HostnameError](err); ok {
		c.note("as HostnameError %s", e.Host)
	}
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		c.note("as CertificateInvalidError %d", e.Reason)
	}
	if e, ok := errors.AsType[streamError](err); ok {
		c.note("as StreamError %d %d", e.StreamID, e.Code)
	}
}

// reply returns a handler that sends body with the headers, given in pairs.
func reply(body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		_, _ = io.WriteString(w, body)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

// raw returns a handler that takes over the connection.
func raw(talk func(conn net.Conn, r io.Reader)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, buffered, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			talk(conn, buffered)
		}
	}
}

func rawReply(text string) http.HandlerFunc {
	return raw(func(conn net.Conn, _ io.Reader) { _, _ = io.WriteString(conn, text) })
}

// A pacer lets the caller say when the server is to go on, outside HTTP. On
// replay nobody listens, and next does not wait.
type pacer chan struct{}

func newPacer() pacer { return make(pacer, 100) }

func (p pacer) next() { p <- struct{}{} }

// reset forgets what earlier runs left. A handler calls it before it answers.
func (p pacer) reset() {
	for len(p) > 0 {
		<-p
	}
}

func (p pacer) wait(r *http.Request) bool {
	select {
	case <-p:
		return true
	case <-r.Context().Done():
		return false
	}
}
