package transport_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// resolving gives a transport a name server of its own, in memory, which
// answers every question with an error code.
func resolving(rcode byte) func(*http.Transport) {
	answer := func(conn net.Conn) {
		defer conn.Close()
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(conn, message); err == nil {
			message[2], message[3] = 0x81, 0x80|rcode // a response, from a server that recurses
			_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, size), message...))
		}
	}
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go answer(far)
		return near, nil
	}}
	return func(t *http.Transport) { t.DialContext = (&net.Dialer{Resolver: resolver}).DialContext }
}

// dialClosed dials a port that was ours a moment ago.
func dialClosed(ctx context.Context, network, _ string) (net.Conn, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = listener.Close()
	return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
}

func errorCases() []wireCase {
	arrived := newPacer()
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	unknownHost := func(c *caller) {
		c.url = "http://api.retake.invalid."
		c.fetch(c.request("GET", "/", nil))
	}
	cancelled := func(cause error) func(*caller) {
		return func(c *caller) {
			ctx, cancel := context.WithCancelCause(context.Background())
			arrived.reset()
			go func() {
				select {
				case <-arrived:
				case <-time.After(500 * time.Millisecond): // on replay nothing arrives
				}
				cancel(cause)
			}()
			c.fetch(c.request("GET", "/", nil).WithContext(ctx))
		}
	}
	announce := func(w http.ResponseWriter, r *http.Request) { arrived.next(); hang(w, r) }
	return []wireCase{
		{name: "refused", base: func(t *http.Transport) { t.DialContext = dialClosed }, saw: []string{"is connection refused"}, call: func(c *caller) {
			c.fetch(c.request("POST", "/", strings.NewReader("never sent")))
		}, file: []string{"never sent"}},
		{name: "no such host", only: http1, base: resolving(3), call: unknownHost, saw: []string{"notFound=true"}},
		{name: "name server failure", only: http1, base: resolving(2), call: unknownHost, saw: []string{"temporary=true"}},
		{name: "dial timeout", base: func(t *http.Transport) { t.DialContext = (&net.Dialer{Deadline: time.Unix(1, 0)}).DialContext }, saw: []string{"as OpError dial", "timeout=true"}},
		{name: "unknown authority", only: http2, base: func(t *http.Transport) { t.TLSClientConfig.RootCAs = x509.NewCertPool() }, saw: []string{"as UnknownAuthorityError", "outermost=true"}},
		{name: "wrong host name", only: http2, base: func(t *http.Transport) { t.TLSClientConfig.ServerName = "other.invalid" }, saw: []string{"as HostnameError"}},
		{name: "expired certificate", only: http2, saw: []string{"as CertificateInvalidError"}, base: func(t *http.Transport) {
			t.TLSClientConfig.Time = func() time.Time { return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC) }
		}},
		{name: "TLS alert", only: http2, saw: []string{"remote error"}, base: func(t *http.Transport) {
			t.TLSClientConfig.MinVersion, t.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		}},
		{name: "TLS to a plain port", only: http1, saw: []string{"is " + http.ErrSchemeMismatch.Error()}, call: func(c *caller) {
			c.url = strings.Replace(c.url, "http:", "https:", 1)
			c.fetch(c.request("GET", "/", nil))
		}},
		{name: "reset", only: http1, serve: raw(func(conn net.Conn, _ io.Reader) { _ = conn.(*net.TCPConn).SetLinger(0) }), saw: []string{"is connection reset"}},
		{name: "hung up", only: http1, serve: rawReply(""), saw: []string{"is EOF"}},
		{name: "not HTTP", only: http1, serve: rawReply("\x1b[2Jnonsense\r\n\r\n"), saw: []string{"malformed"}},
		{name: "stream reset", only: http2, serve: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, saw: []string{"as StreamError 1 2"}},
		{name: "header timeout", serve: hang, base: func(t *http.Transport) { t.ResponseHeaderTimeout = 100 * time.Millisecond }, saw: []string{"timeout=true"}},
		{name: "Client.Timeout", serve: hang, saw: []string{"Client.Timeout exceeded"}, call: func(c *caller) {
			c.Timeout = 400 * time.Millisecond
			c.fetch(c.request("GET", "/", nil))
		}},
		{name: "deadline", serve: hang, saw: []string{"is context deadline exceeded"}, call: func(c *caller) {
			ctx, cancel := context.WithTimeout(context.Background(), 400*time.Millisecond)
			defer cancel()
			c.fetch(c.request("GET", "/", nil).WithContext(ctx))
			c.fetch(c.request("GET", "/too-late", nil).WithContext(ctx))
		}},
		{name: "cancelled during the call", serve: announce, call: cancelled(nil), saw: []string{"is context canceled"}},
		{name: "cancelled with a cause", serve: announce, call: cancelled(errOwn), saw: []string{"error"}},
		{name: "cancelled beforehand", serve: reply("the one answer"), saw: []string{"is context canceled", "the one answer"}, call: func(c *caller) {
			ctx, cancel := context.WithCancel(context.Background())
			cancel()
			c.fetch(c.request("GET", "/", nil).WithContext(ctx))
			c.fetch(c.request("GET", "/", nil))
		}},
	}
}
