package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNodes bounds a file's size once its aliases are expanded.
const maxNodes = 100_000

// A reader walks the nodes of a YAML file and keeps the first mistake. After
// one, its methods return values that must not be used.
type reader struct {
	file string
	err  error
}

func (r *reader) failf(n *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s:%d: %s", r.file, n.Line, fmt.Sprintf(format, args...))
	}
}

func (r *reader) check(n *yaml.Node, err error) {
	if err != nil {
		r.failf(n, "%v", err)
	}
}

var syntaxError = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// parse returns the root of the only document, with aliases resolved.
func (r *reader) parse(data []byte) *yaml.Node {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	empty := root
	for dec := yaml.NewDecoder(bytes.NewReader(data)); r.err == nil; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			r.syntax(data, err)
		case isNull(doc.Content[0]):
		case root != empty:
			r.failf(&doc, "a second YAML document: a policy is one document")
		default:
			root = doc.Content[0]
			budget := maxNodes
			r.resolve(root, &budget)
		}
	}
	return empty
}

func (r *reader) syntax(data []byte, err error) {
	m := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1]) // the parser omits line 1
	cause := strings.TrimPrefix(err.Error(), m[0])
	switch {
	case strings.Contains(cause, "escape") || strings.Contains(cause, "expected ','"):
		cause += "; put paths and regexps in single quotes"
	case bytes.Contains(data, []byte("\n\t")):
		cause += "; indent with spaces, not tabs"
	case bytes.ContainsRune(data, '\u00a0'):
		cause += "; the file has a no-break space (U+00A0), which YAML does not take for a space"
	case bytes.HasPrefix(data, []byte("```")):
		cause += "; remove the ``` lines"
	}
	r.failf(&yaml.Node{Line: max(line, 1)}, "%s", cause)
}

// resolve replaces aliases by what they name. Anchors come before their
// aliases, so what is named is resolved already, unless it holds the alias.
func (r *reader) resolve(n *yaml.Node, budget *int) {
	for i, child := range n.Content {
		if child.Kind != yaml.AliasNode {
			r.resolve(child, budget)
		} else if spend(child.Alias, budget) {
			n.Content[i] = child.Alias
		} else {
			r.failf(child, "alias *%s contains itself or expands to more than %d values", child.Value, maxNodes)
			return
		}
	}
}

func spend(n *yaml.Node, budget *int) bool {
	*budget--
	return *budget >= 0 && n.Kind != yaml.AliasNode &&
		!slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !spend(child, budget) })
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (r *reader) want(n *yaml.Node, what string) {
	got := strconv.Quote(n.Value)
	switch {
	case n.Kind == yaml.MappingNode:
		got = "a mapping"
	case n.Kind == yaml.SequenceNode:
		got = "a list"
	case isNull(n):
		got = "nothing"
	}
	r.failf(n, "want %s, got %s", what, got)
}

// entries calls f for each key of a mapping. Null is an empty mapping.
func (r *reader) entries(n *yaml.Node, f func(key, value *yaml.Node)) {
	if n.Kind != yaml.MappingNode {
		if !isNull(n) {
			r.want(n, "keys and values")
		}
		return
	}
	lines := make(map[string]int)
	for entry := range slices.Chunk(n.Content, 2) {
		key := entry[0]
		if line, ok := lines[r.text(key)]; ok {
			r.failf(key, "key %q is already on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		f(key, entry[1])
	}
}

// fields maps the keys of a mapping to what reads their values.
type fields map[string]func(*yaml.Node)

// mapping reads n, which is called what in messages.
func (r *reader) mapping(n *yaml.Node, what string, known fields, required ...string) {
	missing := slices.Clone(required)
	r.entries(n, func(key, value *yaml.Node) {
		read, ok := known[key.Value]
		if !ok {
			r.failf(key, "unknown key %q in %s; %s", key.Value, what, suggest(key.Value, known))
			return
		}
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == key.Value })
		read(value)
	})
	if len(missing) > 0 {
		r.failf(n, "%s needs %s", what, strings.Join(missing, ", "))
	}
}

// list returns the items of a sequence. Null is no items, and anything else
// is one.
func list(n *yaml.Node) []*yaml.Node {
	switch {
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case isNull(n):
		return nil
	}
	return []*yaml.Node{n}
}

// listOf reads each item of a list.
func listOf[T any](n *yaml.Node, read func(*yaml.Node) T) []T {
	var values []T
	for _, item := range list(n) {
		values = append(values, read(item))
	}
	return values
}

// into returns a field that stores what read returns.
func into[T any](dst *T, read func(*yaml.Node) T) func(*yaml.Node) {
	return func(n *yaml.Node) { *dst = read(n) }
}

// intoList returns a field that stores a list.
func intoList[T any](dst *[]T, read func(*yaml.Node) T) func(*yaml.Node) {
	return func(n *yaml.Node) { *dst = listOf(n, read) }
}

// intoOptional returns a field that stores a pointer, which is nil until then.
func intoOptional[T any](dst **T, read func(*yaml.Node) T) func(*yaml.Node) {
	return func(n *yaml.Node) { *dst = new(read(n)) }
}
