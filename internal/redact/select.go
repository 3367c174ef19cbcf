package redact

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/httpmsg"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/tree"
	"github.com/retake/retake/internal/view"
)

// A field is a value under a lower-case name.
type field struct{ name, value string }

// A selection is what a user's paths pick in one event. The scanner knows
// fields and not paths, so an equal field elsewhere in the event goes with it.
type selection struct {
	redact map[field]bool // true once the field has been found
	order  []field
	keep   map[field]bool
	names  map[string]bool // those in redact; true if every value counts
}

func (s *selection) mentions(name []byte) bool {
	if s.names == nil {
		return false
	}
	_, ok := s.names[strings.ToLower(string(name))]
	return ok
}

// decide reports whether to mask a value that its name alone would, or would
// not, make a secret.
func (s *selection) decide(name, value string, isSecret bool) bool {
	if value == "" {
		return false
	}
	if s.names != nil || s.keep != nil {
		f := field{strings.ToLower(name), value}
		if _, picked := s.redact[f]; picked || s.names[f.name] {
			s.redact[f] = true
			return true
		}
		isSecret = isSecret && !s.keep[f]
	}
	return isSecret && value != "true" && value != "false"
}

func (s *selection) pick(f field, everyValue bool) {
	if s.names == nil {
		s.names, s.redact = map[string]bool{}, map[field]bool{}
	}
	s.names[f.name] = s.names[f.name] || everyValue
	if _, ok := s.redact[f]; !ok && f.value != "" && !isPlaceholder(f.value) {
		s.redact[f] = false
		s.order = append(s.order, f)
	}
}

// leaves calls f with each string and number in v, under its nearest name.
func leaves(name string, v tree.Value, f func(field)) {
	name = strings.ToLower(strings.TrimPrefix(name, "@"))
	switch v := v.(type) {
	case string:
		f(field{name, v})
	case json.Number:
		f(field{name, string(v)})
	case []tree.Value:
		for _, item := range v {
			leaves(name, item, f)
		}
	case view.Object:
		for _, member := range slices.Sorted(maps.Keys(v)) {
			if member != "#order" && member != "bodyType" {
				leaves(member, v[member], f)
			}
		}
	}
}

var lastName = regexp.MustCompile(`([\w-]+)(?:['"]\]|\[\*\])*$`)

// selectIn sets m.selected for e. It returns e without any unstructured body
// that is selected as a whole.
func (m *Masker) selectIn(e *tape.Event) *tape.Event {
	m.selected = selection{}
	title := e.Request().Title
	namesSecret := (e.Kind == view.Observe || e.Kind == view.Call) && m.class([]byte(title)) == secret
	if len(m.redact) == 0 && len(m.keep) == 0 && !namesSecret {
		return e
	}
	doc := view.Of(e)
	for _, path := range m.keep {
		for _, node := range path.Select(doc) {
			if m.selected.keep == nil {
				m.selected.keep = map[field]bool{}
			}
			leaves(node.Location.LastName(), node.Value, func(f field) { m.selected.keep[f] = true })
		}
	}
	if namesSecret {
		m.selectResult(doc, title)
	}
	tooLarge := slices.ContainsFunc(e.Parts, func(p tape.Part) bool { return p.Body.Len() > view.MaxParsed })
	for _, path := range m.redact {
		if name := lastName.FindStringSubmatch(path.String()); tooLarge && name != nil {
			m.selected.pick(field{name: strings.ToLower(name[1])}, true) // no tree to select from
		}
		for _, node := range path.Select(doc) {
			if masked := m.maskWholeBody(e, node); masked != nil {
				e = masked
				continue
			}
			leaves(node.Location.LastName(), node.Value, func(f field) { m.selected.pick(f, false) })
		}
	}
	return e
}

// selectResult picks the string that an observed value or a function with a
// secret's name holds.
func (m *Masker) selectResult(doc view.Object, title string) {
	for outer, inner := range map[string]string{"observed": title, "response": "body"} {
		holder, _ := doc[outer].(view.Object)
		if value, ok := holder[inner].(string); ok && !m.selected.keep[field{strings.ToLower(inner), value}] {
			m.selected.pick(field{strings.ToLower(title), value}, false)
		}
	}
}

func (m *Masker) maskWholeBody(e *tape.Event, node tree.Node) *tape.Event {
	value, isText := node.Value.(string)
	part, isBody := map[string]string{"$.request.body": "", "$.response.body": view.Response}[node.Location.String()]
	if !isText || !isBody || e.Kind != view.HTTP && e.Kind != view.Inbound || isPlaceholder(value) {
		return nil
	}
	e = e.Clone()
	p := e.Part(part)
	p.Body = tape.String(m.placeholder("body", value))
	httpmsg.Reconcile(p)
	return e
}

// maskUnplaced masks the selected values that stand under no name, such as a
// part of the path or an item of an outermost array, wherever e holds them.
func (m *Masker) maskUnplaced(e *tape.Event, store *tape.Store) (*tape.Event, error) {
	var unplaced finder
	for _, f := range m.selected.order {
		if value := strings.TrimPrefix(f.value, "/"); !m.selected.redact[f] {
			unplaced.addAnyLength(value, m.placeholder(f.name, value))
		}
	}
	hunt := unplaced.rewriter()
	if hunt.body != nil {
		// A status line or a length must not lose a digit to a short value.
		title, header := hunt.title, hunt.header
		hunt.title = func(s string) string {
			if s == e.Request().Title || e.Kind != view.HTTP && e.Kind != view.Inbound {
				return title(s)
			}
			return s
		}
		hunt.header = func(name, value string) string {
			if httpmsg.DescribesBody(name) {
				return value
			}
			return header(name, value)
		}
	}
	return rewrite(e, store, hunt)
}
