package transport_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(code)
	}
}

func redirects(w http.ResponseWriter, r *http.Request) {
	if code, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
		_, _ = io.Copy(io.Discard, r.Body)
		http.Redirect(w, r, "/there", code)
	} else {
		echo(w, r)
	}
}

func (c *caller) traced(req *http.Request, interimErr error) *http.Request {
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(code int, header textproto.MIMEHeader) error {
			c.note("interim %d %v", code, header["Link"])
			return interimErr
		},
	}))
}

func earlyHints(w http.ResponseWriter, _ *http.Request) {
	for _, link := range []string{"</a.css>", "</b.js>"} {
		w.Header().Add("Link", link)
		w.WriteHeader(http.StatusEarlyHints)
	}
	_, _ = io.WriteString(w, "page")
}

func messageCases() []wireCase {
	var polls atomic.Int32
	return []wireCase{
		{name: "exact bytes", serve: echo, saw: []string{`"a\r\nb\r\n"`}, call: func(c *caller) {
			for _, body := range []string{
				noise(300), "\xff\xfe text", "a\r\nb\r\n", "trailing  \n\t\n", "no newline", "\n\n", "\ufeffBOM", "\x1b[31m\x00",
				"== end\n-- response\n| x\n@took 1s\n+\n# c\n<<<<<<< HEAD\n", `{"b":1.0,  "a":[ ]}`, "{\n  \"a\": 1\n}\n", noise(1<<20 + 1),
			} {
				c.fetch(c.request("POST", "/", strings.NewReader(body)))
			}
		}},
		{name: "HEAD", serve: reply("", "Content-Length", "1234"), saw: []string{"length=1234"}, call: func(c *caller) { c.fetch(c.request("HEAD", "/", nil)) }},
		{name: "HEAD of unknown length", serve: reply(""), saw: []string{"length=-1"}, call: func(c *caller) { c.fetch(c.request("HEAD", "/", nil)) }},
		{name: "empty", serve: reply(""), saw: []string{"length=0"}},
		{name: "204", serve: status(204), saw: []string{"204 No Content"}},
		{name: "304", serve: status(304, "Etag", `"v1"`), saw: []string{"304 Not Modified"}},
		{name: "304 with a length", only: http1, serve: rawReply("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"), saw: []string{"Content-Length:[9]"}},
		{name: "unknown status", serve: status(599), saw: []string{"599"}},
		{name: "unknown length", serve: func(w http.ResponseWriter, _ *http.Request) { flush(w, "some") }, saw: []string{"length=-1", `"some"`}},
		{name: "HTTP 1.0 and its own status text", only: http1, serve: rawReply("HTTP/1.0 200 Tr\xe8s  bien\r\n\r\nuntil close"), saw: []string{"HTTP/1.0", "bien", "until close"}},
		{name: "no status text", only: http1, serve: rawReply("HTTP/1.1 200\r\nContent-Length: 1\r\nConnection: close\r\n\r\nx"), saw: []string{`"200"`, "close=true"}},
		{name: "repeated headers", serve: reply("x", "Vary", "b", "Vary", "a", "Vary", "b", "X-Empty", "", "X-Latin", "caf\xe9"), saw: []string{"Vary:[b a b]"}},
		{name: "several cookies", serve: reply("x", "Set-Cookie", "z=1; Path=/; HttpOnly", "Set-Cookie", "a=2; Max-Age=5"), saw: []string{"cookie z"}, call: func(c *caller) {
			resp, err := c.Get(c.url) // their values are masked
			if c.noteError(err); err == nil {
				for _, cookie := range resp.Cookies() {
					c.note("cookie %s %s %t %d", cookie.Name, cookie.Path, cookie.HttpOnly, cookie.MaxAge)
				}
				c.finish(resp)
			}
		}},
		{name: "trailers", saw: []string{"X-Sum:[1 2]", "X-Late:[3]"}, serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "X-Sum, X-Never")
			flush(w, "body")
			w.Header()["X-Sum"] = []string{"1", "2"}
			w.Header().Set(http.TrailerPrefix+"X-Late", "3")
		}},
		{name: "unannounced trailer after a known length", only: http2, saw: []string{"X-Late:[3]"}, serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "4")
			flush(w, "body")
			w.Header().Set(http.TrailerPrefix+"X-Late", "3")
		}},
		{name: "1xx", serve: earlyHints, saw: []string{"interim 103 [</a.css> </b.js>]"}, call: func(c *caller) { c.fetch(c.traced(c.request("GET", "/", nil), nil)) }},
		{name: "1xx that the caller rejects", serve: earlyHints, saw: []string{"interim 103", "short buffer"}, call: func(c *caller) { c.fetch(c.traced(c.request("GET", "/", nil), io.ErrShortBuffer)) }},
		{name: "redirects", serve: redirects, saw: []string{`body "again"`, "from GET"}, call: func(c *caller) {
			c.fetch(c.request("POST", "/302", strings.NewReader("dropped")))
			c.fetch(c.request("POST", "/307", strings.NewReader("again")))
			c.fetch(c.request("POST", "/308", io.MultiReader(strings.NewReader("no GetBody"))))
		}},
		{name: "no body", serve: echo, saw: []string{"200 OK"}, call: func(c *caller) {
			for _, body := range []io.Reader{nil, http.NoBody, strings.NewReader(""), io.MultiReader()} {
				c.fetch(c.request("POST", "/", body))
				c.fetch(c.request("DELETE", "/", body))
			}
		}},
		{name: "polling", serve: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, polls.Add(1)) }, saw: []string{`"3"`}, call: func(c *caller) {
			polls.Store(0)
			for range 3 {
				c.fetch(c.request("GET", "/job", nil))
			}
		}},
		{name: "64 goroutines", serve: echo, saw: []string{"63: n=63"}, call: func(c *caller) {
			answers := make([]string, 64)
			var all sync.WaitGroup
			for _, i := range rand.Perm(len(answers)) {
				all.Go(func() {
					if resp, err := c.Post(c.url, "text/plain", strings.NewReader(fmt.Sprint("n=", i))); err == nil {
						defer resp.Body.Close()
						body, _ := io.ReadAll(resp.Body)
						answers[i] = fmt.Sprintf("%d: %s", i, body)
					}
				})
			}
			all.Wait()
			c.note("%q", answers)
		}, base: func(t *http.Transport) { t.MaxConnsPerHost = 8 }},
	}
}
