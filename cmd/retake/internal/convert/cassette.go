package convert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// A cassette is go-vcr's file. Format 1 is format 2 with fewer fields.
type cassette struct {
	Version      string
	Interactions []yaml.Node
}

type interaction struct {
	Request, Response *cassetteMessage
}

type cassetteMessage struct {
	Proto            string
	ContentLength    *yamlInt `yaml:"content_length"`
	TransferEncoding []string `yaml:"transfer_encoding"`
	Headers, Trailer yamlValues
	Body             string

	Method, URL, Host string
	Form              yamlValues

	Status, Duration string
	Code             yamlInt
	Uncompressed     bool
}

// yamlValues is a header or a form. In an edited file, a lone value may stand
// without its list.
type yamlValues map[string]yamlList

type yamlList []string

func (l *yamlList) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		n = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
	}
	return n.Decode((*[]string)(l))
}

// A yamlInt is an integer, which an edit may have put in quotes.
type yamlInt int64

func (i *yamlInt) UnmarshalYAML(n *yaml.Node) error {
	plain := yaml.Node{Kind: n.Kind, Value: n.Value, Line: n.Line}
	return plain.Decode((*int64)(i))
}

func readCassette(data []byte) (*source, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	var keys []string
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		keys = append(keys, root.Content[i].Value)
	}
	switch {
	case root.Kind == yaml.ScalarNode:
		return nil, errUnknown
	case !slices.Contains(keys, "interactions") && !slices.Equal(keys, []string{"version"}):
		return nil, errOtherData
	}
	var file cassette
	if err := root.Decode(&file); err != nil {
		return nil, explainYAML(err)
	}
	switch {
	case file.Interactions == nil:
		return nil, errors.New("the cassette has no list of interactions: it may be cut off")
	case file.Version == "":
		return nil, errors.New("the cassette has no version: it may be cut off")
	case file.Version != "1" && file.Version != "2":
		return nil, fmt.Errorf("the cassette is in format %.10s, and only 1 and 2 are known", file.Version)
	}
	s := &source{format: "go-vcr " + file.Version}
	for i, node := range file.Interactions {
		var in interaction
		if err := node.Decode(&in); err != nil {
			return nil, explainYAML(err)
		}
		c, err := in.call()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", node.Line, err)
		}
		c.number = i + 1
		s.calls = append(s.calls, c)
	}
	return s, nil
}

// parseYAML returns the root of the one document in data.
func parseYAML(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		err := documents.Decode(&doc)
		switch {
		case err == io.EOF && root == nil:
			return nil, errors.New("the file is empty")
		case err == io.EOF:
			return root, nil
		case err != nil && !bytes.Contains(data, []byte("interactions")):
			return nil, fmt.Errorf("%s (%w)", unknownFormat, err)
		case err != nil:
			return nil, fmt.Errorf("the cassette is cut off or damaged: %w", err)
		case doc.Content[0].Tag == "!!null":
			continue
		case root != nil && bytes.Contains(data, []byte("interactions:")):
			return nil, fmt.Errorf("line %d: a second YAML document; a cassette has one", doc.Line)
		}
		root = doc.Content[0]
		// The library limits how many nodes aliases add, but not how many bytes.
		if limit := 1<<20 + 20*len(data); (sizes{}).expanded(root, limit) >= limit {
			return nil, errors.New("its YAML aliases expand to more than 20 times the size of the file")
		}
	}
}

// sizes holds the expanded size of each anchored node.
type sizes map[*yaml.Node]int

// expanded returns the size of n with its aliases spelled out, up to limit.
func (known sizes) expanded(n *yaml.Node, limit int) int {
	if n.Kind == yaml.AliasNode {
		return cmp.Or(known[n.Alias], limit) // unknown only inside its own anchor
	}
	size := 1 + len(n.Value)
	for _, child := range n.Content {
		size = min(size+known.expanded(child, limit), limit)
	}
	if n.Anchor != "" {
		known[n] = size
	}
	return size
}

// explainYAML keeps the line of a decoding error, and drops the value that it
// quotes, which may be a secret.
func explainYAML(err error) error {
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		line, cause, _ := strings.Cut(wrong.Errors[0], ": ")
		if strings.HasPrefix(cause, "cannot unmarshal") {
			cause = "a cassette has another kind of value here: the file is cut off or damaged"
		}
		return fmt.Errorf("%s: %s", line, cause)
	}
	return fmt.Errorf("the cassette is cut off or damaged: %w", err)
}

func (in interaction) call() (*call, error) {
	req, resp := in.Request, in.Response
	switch {
	case req == nil || req.URL == "":
		return nil, errors.New("this interaction has no request URL: the file may be cut off")
	case resp == nil:
		return nil, errors.New("this interaction has no response: the file may be cut off")
	}
	number, text, _ := strings.Cut(resp.Status, " ")
	inStatus, err := strconv.Atoi(number)
	if err != nil {
		text = resp.Status
	}
	c := &call{
		method: cmp.Or(req.Method, http.MethodGet), url: req.URL, request: req.message(),
		status: cmp.Or(int(resp.Code), inStatus), proto: resp.Proto, response: resp.message(), trailer: canonical(resp.Trailer),
		knownLength: resp.ContentLength != nil && *resp.ContentLength >= 0, uncompressed: resp.Uncompressed,
		chunked: slices.Contains(resp.TransferEncoding, "chunked"), took: parseDuration(resp.Duration),
	}
	if !isStatus(c.status) {
		return nil, errors.New("this interaction's response has no valid status code: the file may be cut off")
	}
	if err != nil || inStatus == c.status { // else an edit changed only the code
		c.statusText = text
	}
	if req.Host != "" {
		c.request.header.Set("Host", req.Host)
	}
	c.request.unsaved = c.request.unsaved || req.Body == "" && req.formHasBody()
	return c, nil
}

func (m *cassetteMessage) message() message {
	return message{header: canonical(m.Headers), body: []byte(m.Body), unsaved: m.Body == "" && m.ContentLength != nil && *m.ContentLength > 0}
}

// formHasBody reports whether the form, which also holds the query, shows that
// there was a body.
func (m *cassetteMessage) formHasBody() bool {
	_, rawQuery, _ := strings.Cut(m.URL, "?")
	query, _ := url.ParseQuery(rawQuery) // what does not parse is in neither
	for name := range m.Form {
		if !query.Has(name) {
			return strings.Contains(canonical(m.Headers).Get("Content-Type"), "form")
		}
	}
	return false
}

// parseDuration returns 0 for a duration that is empty or unreadable: replay
// does not depend on it.
func parseDuration(text string) time.Duration {
	if nanoseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(nanoseconds)
	}
	d, _ := time.ParseDuration(text)
	return d
}
