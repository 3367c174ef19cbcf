// Package bench measures retake against a floor and against its peers.
// docs/performance.md has the commands and the results.
package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// A call is one request of the workload, and its answer.
type call struct {
	method, url  string
	body, answer []byte
}

// newWorkload returns n distinct calls: half GET and half JSON POST, with
// answers of about 2 KB.
func newWorkload(baseURL string, n int) []call {
	type item struct {
		ID          int      `json:"id"`
		SKU         string   `json:"sku"`
		Description string   `json:"description"`
		Price       float64  `json:"price"`
		InStock     bool     `json:"in_stock"`
		Tags        []string `json:"tags"`
		UpdatedAt   string   `json:"updated_at"`
	}
	calls := make([]call, n)
	for i := range calls {
		items := make([]item, 10)
		for j := range items {
			items[j] = item{i*10 + j, fmt.Sprintf("SKU-%08d", i+j), "A sturdy widget for everyday use, in a recycled cardboard box", 9.5 + float64(j), j%2 == 0, []string{"tools", "home"}, "2026-01-02T15:04:05Z"}
		}
		answer, _ := json.Marshal(map[string]any{"order": i, "items": items})
		calls[i] = call{method: http.MethodGet, url: fmt.Sprintf("%s/v1/orders/%d?expand=items", baseURL, i), answer: answer}
		if i%2 == 1 {
			calls[i].method, calls[i].url = http.MethodPost, baseURL+"/v1/orders"
			calls[i].body = fmt.Appendf(nil, `{"customer":%d,"items":[{"sku":"SKU-%08[1]d","quantity":2}],"note":"leave at the door"}`, i)
		}
	}
	return calls
}

func shuffled(calls []call) []call {
	calls = slices.Clone(calls)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	return calls
}

func (c call) send(client *http.Client) (*http.Response, error) {
	var body io.Reader
	if c.body != nil {
		body = bytes.NewReader(c.body)
	}
	req, err := http.NewRequest(c.method, c.url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer sk_test_4eC39HqLyjWDarjtT1zd")
	if c.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return client.Do(req)
}

// run makes the calls, and reads and checks every answer.
func run(b *testing.B, client *http.Client, calls []call) {
	for _, c := range calls {
		resp, err := c.send(client)
		if err != nil {
			b.Fatal(err)
		}
		answer, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || !bytes.Equal(answer, c.answer) {
			b.Fatalf("%s %s: wrong answer: %.80s (%v)", c.method, c.url, answer, err)
		}
	}
}

// An upstream answers the workload from a map, with fresh headers.
type upstream map[string][]byte

func newUpstream(calls []call) upstream {
	u := upstream{}
	for _, c := range calls {
		u[c.url[strings.Index(c.url, "/v1/"):]+string(c.body)] = c.answer
	}
	return u
}

var answerHeader = http.Header{
	"Cache-Control": {"private, max-age=60"}, "Content-Type": {"application/json; charset=utf-8"}, "Date": {"Fri, 02 Jan 2026 15:04:05 GMT"},
	"Etag": {`W/"5d41402abc4b2a76"`}, "Referrer-Policy": {"no-referrer"}, "Server": {"bench"}, "Strict-Transport-Security": {"max-age=31536000"},
	"Vary": {"Accept"}, "X-Content-Type-Options": {"nosniff"}, "X-Frame-Options": {"deny"}, "X-Ratelimit-Remaining": {"4999"}, "X-Request-Id": {"7f3c2a9e-11d4"},
}

func (u upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // run notices a wrong answer
		req.Body.Close()
	}
	answer := u[req.URL.RequestURI()+string(body)]
	return &http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: answerHeader.Clone(), ContentLength: int64(len(answer)), Body: io.NopCloser(bytes.NewReader(answer)),
	}, nil
}

func (u upstream) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, _ := u.RoundTrip(req)
	maps.Copy(w.Header(), resp.Header)
	_, _ = io.Copy(w, resp.Body)
}
