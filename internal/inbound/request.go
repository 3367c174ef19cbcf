package inbound

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/retake/retake/internal/event"
	"github.com/retake/retake/internal/httpmsg"
	"github.com/retake/retake/internal/kinds"
	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/take"
)

// A Request is what is sent for a case: the recorded request, with the fields
// that rules set.
type Request struct {
	method string
	target
	part take.Part // with its body decoded
	wire take.Part
	// Hint is set along with signed tokens.
	Hint Hint
	// HostIsSet reports whether a rule chose the host.
	HostIsSet bool
}

// Prepare returns the request for the case that s replays, and has s mask the
// values that rules put into it.
func Prepare(s *session.Session) (*Request, error) {
	e := s.Recorded(kinds.Inbound)
	if e == nil {
		return nil, errors.New("the recording has no inbound request")
	}
	if _, err := connectionState(e.Request()); err != nil {
		return nil, err
	}
	e, err := s.Masker().Restore(e, s.Store(), nil, redact.Run{})
	if err != nil {
		return nil, err
	}
	r := &Request{part: *e.Request()}
	r.method, r.target = splitTitle(r.part.Title)
	r.host = cmp.Or(r.part.Header.Get("Host"), r.host, "localhost")
	// A HAR file lists HTTP/2's pseudo-headers among the others.
	r.part.Header = slices.DeleteFunc(slices.Clone(r.part.Header), func(f take.Field) bool {
		return strings.HasPrefix(f.Name, ":") || strings.EqualFold(f.Name, "Host") || strings.EqualFold(f.Name, Header)
	})
	assignments, err := s.Rules(e).Assignments()
	if err != nil {
		return nil, err
	}
	if err := r.assign(s, e, assignments); err != nil {
		return nil, err
	}
	r.wire, err = httpmsg.Wire(&r.part, s.Store())
	return r, err
}

// Rewrite returns a copy of r, with change applied to the path, the query, each
// header, and a body that fits in memory.
func (r *Request) Rewrite(store *take.Store, change func(string) string) (*Request, error) {
	c := *r
	c.path, c.query, c.part.Header = change(r.path), change(r.query), slices.Clone(r.part.Header)
	for i, f := range c.part.Header {
		c.part.Header[i].Value = change(f.Value)
	}
	if body, ok := r.part.Body.Small(); ok {
		if changed := change(string(body)); changed != string(body) {
			c.part.Body = take.String(changed)
		}
	}
	var err error
	c.wire, err = httpmsg.Wire(&c.part, store)
	return &c, err
}

// IsSigned reports whether r holds tokens that were signed for it, and will expire.
func (r *Request) IsSigned() bool { return r.Hint != Hint{} }

// Host returns the host that the request was for.
func (r *Request) Host() string { return r.host }

// Size returns the length of the body.
func (r *Request) Size() int64 { return r.wire.Body.Len() }

// To returns a client's request to base, a URL that does not end in a slash.
func (r *Request) To(base string) (*http.Request, error) {
	p := r.wire
	p.Title = r.method + " " + base + r.path
	request, err := httpmsg.NewRequest(&p, nil) // the body is encoded already
	if err != nil {
		return nil, err
	}
	// A server takes "#" for part of the query, where a URL's parser would not.
	request.URL.RawQuery, request.URL.ForceQuery = strings.TrimPrefix(r.query, "?"), r.query == "?"
	if request.Trailer = takeTrailer(request.Header, &p); request.Trailer != nil || p.Attrs.Has(attrChunked) {
		request.ContentLength, request.TransferEncoding = -1, []string{chunked}
		request.Body = io.NopCloser(p.Body.Reader())
	}
	return request, nil
}

// Produce hands s the answer that its case's request got this time.
func Produce(s *session.Session, answer []take.Part) error {
	// The request is stored again in accept mode, so it is the recorded one,
	// with nothing that a rule set.
	recorded := s.Recorded(kinds.Inbound)
	request, err := httpmsg.Wire(recorded.Request(), s.Store())
	if err != nil {
		return err
	}
	answer = slices.Clone(answer)
	if answer[0].Name == event.Response {
		dropOuterHeaders(&answer[0], recorded)
	}
	s.Produce(&take.Event{Kind: kinds.Inbound, Parts: append([]take.Part{request}, answer...)}, nil)
	return nil
}
