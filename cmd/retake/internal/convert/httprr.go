package convert

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const httprrMark = "httprr trace "

// readHTTPRR reads a trace: a line with the version, and then for each call a
// line with two sizes, a request and a response in HTTP/1's wire format.
func readHTTPRR(data []byte) (*source, error) {
	first, rest, _ := bytes.Cut(bytes.TrimLeft(data, "\r\n"), []byte("\n"))
	if version := strings.TrimSpace(string(first)); version != httprrMark+"v1" {
		return nil, fmt.Errorf("the trace starts with %.24q, and only v1 is known", version)
	}
	if bytes.HasSuffix(first, []byte("\r")) && len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("the trace's line endings were converted to CRLF, which breaks its byte counts; " +
			`restore it, with "*.httprr -text" in .gitattributes`)
	}
	s := &source{format: "httprr"}
	for {
		if rest = bytes.TrimLeft(rest, " \t\r\n"); len(rest) == 0 {
			return s, nil
		}
		c, after, err := readRecord(rest)
		if err != nil {
			return nil, fmt.Errorf("line %d: call %d: %w", lineAt(data, len(data)-len(rest)), len(s.calls)+1, err)
		}
		c.number, rest = len(s.calls)+1, after
		s.calls = append(s.calls, c)
	}
}

func readRecord(data []byte) (c *call, rest []byte, err error) {
	const why = "the file is cut off, or was edited or had its line endings changed"
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	first, second, _ := strings.Cut(string(line), " ")
	asked, askedErr := strconv.ParseUint(first, 10, 31)
	answered, answeredErr := strconv.ParseUint(second, 10, 31)
	if askedErr != nil || answeredErr != nil {
		return nil, nil, errors.New("it does not start with two sizes: " + why)
	}
	if asked+answered > uint64(len(rest)) {
		return nil, nil, fmt.Errorf("it has %d of its %d bytes: %s", len(rest), asked+answered, why)
	}
	// net/http's errors quote the line at fault, which may hold a secret.
	c = &call{}
	req, err := c.readWireRequest(rest[:asked])
	if err != nil {
		return nil, nil, errors.New("its request is not valid HTTP: " + why)
	}
	if c.readWireResponse(rest[asked:asked+answered], req) != nil {
		return nil, nil, errors.New("its response is not valid HTTP: " + why)
	}
	return c, rest[asked+answered:], nil
}

func (c *call) readWireRequest(wire []byte) (*http.Request, error) {
	r := bufio.NewReader(bytes.NewReader(wire))
	req, err := http.ReadRequest(r)
	if err != nil {
		return nil, err
	}
	if req.URL.Host == "" {
		req.URL.Scheme, req.URL.Host = "https", req.Host
		c.note("the trace has no scheme, so https is assumed")
	}
	c.method, c.url, c.request.header = req.Method, req.URL.String(), req.Header
	c.request.body, err = wireBody(r, req.Body, req.TransferEncoding)
	return req, err
}

func (c *call) readWireResponse(wire []byte, req *http.Request) error {
	r := bufio.NewReader(bytes.NewReader(wire))
	resp, err := http.ReadResponse(r, req)
	if err != nil {
		return err
	}
	_, c.statusText, _ = strings.Cut(resp.Status, " ")
	c.status, c.proto, c.chunked, c.response.header = resp.StatusCode, resp.Proto, len(resp.TransferEncoding) > 0, resp.Header
	c.response.body, err = wireBody(r, resp.Body, resp.TransferEncoding)
	c.trailer = resp.Trailer
	return err
}

// wireBody trusts the record's size over Content-Length, which a scrubber may
// have left stale.
func wireBody(rest, framed io.Reader, transferEncoding []string) ([]byte, error) {
	if len(transferEncoding) > 0 {
		return io.ReadAll(framed)
	}
	return io.ReadAll(rest)
}
