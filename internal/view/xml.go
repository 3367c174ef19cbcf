package view

import (
	"bytes"
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/retake/retake/internal/tree"
)

// An element is an XML element being read.
type element struct {
	space    string
	members  members
	order    []string // the names of its children, with "#text" for text among them
	text     strings.Builder
	children bool
}

// parseXML returns a document as objects. Prefixes, attribute order, comments
// and space between elements do not show; the order of children does, as
// "#order" where their names differ.
func parseXML(data []byte) (tree.Value, bool) {
	decoder := xml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	open := []*element{{members: members{}}}
	for len(open) <= tree.MaxDepth/2 {
		token, err := decoder.Token()
		top := open[len(open)-1]
		if err != nil {
			return top.value(), err == io.EOF && top.children
		}
		switch token := token.(type) {
		case xml.StartElement:
			top.children = true
			top.endText()
			open = append(open, newElement(token, top.space))
		case xml.EndElement:
			open = open[:len(open)-1]
			open[len(open)-1].add(token.Name.Local, top.value())
		case xml.CharData:
			top.text.Write(token)
		case xml.Directive:
			return nil, false
		case xml.ProcInst:
			if token.Target != "xml" {
				return nil, false
			}
		}
	}
	return nil, false
}

func newElement(start xml.StartElement, parentSpace string) *element {
	e := &element{space: start.Name.Space, members: members{}}
	if e.space != parentSpace {
		e.members["@xmlns"] = e.space
	}
	for _, attr := range start.Attr {
		switch name := attr.Name; {
		case name.Space == "xmlns" || name.Space == "" && name.Local == "xmlns":
		case name.Space == "":
			e.members.add("@"+name.Local, attr.Value)
		default:
			e.members.add("@{"+name.Space+"}"+name.Local, attr.Value)
		}
	}
	return e
}

func (e *element) add(name string, v tree.Value) {
	e.members.add(name, v)
	e.order = append(e.order, name)
}

func (e *element) endText() {
	if text := e.text.String(); strings.Trim(text, " \t\r\n") != "" || !e.children && text != "" {
		e.add("#text", text)
	}
	e.text.Reset()
}

func (e *element) value() tree.Value {
	if !e.children && len(e.members) == 0 {
		return e.text.String()
	}
	e.endText()
	// Runs are enough to fix the order, unless a name comes back after another.
	runs := slices.Compact(slices.Clone(e.order))
	if len(slices.Compact(slices.Sorted(slices.Values(runs)))) < len(runs) {
		runs = e.order
	}
	if len(runs) > 1 {
		e.members["#order"] = strings.Join(runs, " ")
	}
	return Object(e.members)
}
