package tree

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Step leads from an object to a member, or from an array to an item.
type Step struct {
	Name   string // of a member
	Index  int    // of an item
	IsItem bool
	// Pinned reports that a path chose this item by a non-negative index.
	Pinned bool
}

// A Location is the way from the root of a document to one node.
type Location []Step

// A Node is a value and where it is.
type Node struct {
	Location Location
	Value    Value
}

// String returns the shortest path that selects the location.
func (l Location) String() string { return string(l.appendTo([]byte("$"))) }

func (l Location) appendTo(dst []byte) []byte {
	for _, step := range l {
		dst = append(dst, step.String()...)
	}
	return dst
}

// String returns the step as a segment of a path.
func (s Step) String() string {
	switch {
	case s.IsItem:
		return "[" + strconv.Itoa(s.Index) + "]"
	case isPlainName(s.Name):
		return "." + s.Name
	}
	return string(append(appendQuoted([]byte("["), s.Name, '\'', true), ']'))
}

func isPlainName(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != ""
}

// LastName returns the name of the nearest member on the way, or "".
func (l Location) LastName() string {
	for _, step := range slices.Backward(l) {
		if !step.IsItem {
			return step.Name
		}
	}
	return ""
}

// Get returns the value at l, if doc has one.
func (l Location) Get(doc Value) (Value, bool) {
	for _, step := range l {
		var ok bool
		if step.IsItem {
			array, _ := doc.([]any)
			if ok = step.Index < len(array); ok {
				doc = array[step.Index]
			}
		} else {
			object, _ := doc.(map[string]any)
			doc, ok = object[step.Name]
		}
		if !ok {
			return nil, false
		}
	}
	return doc, true
}

// Set stores v at l, in place, and returns the document, which is v itself if
// l is the root. It adds a missing last member; where anything else on the way
// is missing, it changes nothing.
func (l Location) Set(doc, v Value) Value {
	if len(l) == 0 {
		return v
	}
	last := l[len(l)-1]
	parent, _ := l[:len(l)-1].Get(doc)
	if array, ok := parent.([]any); ok && last.IsItem && last.Index < len(array) {
		array[last.Index] = v
	} else if object, ok := parent.(map[string]any); ok && !last.IsItem {
		object[last.Name] = v
	}
	return doc
}

// Filter returns the path segment that selects the items which have the value
// v at l, such as [?@.id==7]. It reports false if no filter can say that
// exactly: filters compare numbers as float64, and have no compound literals.
func (l Location) Filter(v Value) (string, bool) {
	segment := append(l.appendTo([]byte("[?@")), "=="...)
	switch v := v.(type) {
	case string:
		segment = appendQuoted(segment, v, '\'', true)
	case json.Number:
		if _, err := v.Int64(); err != nil || len(v) > 15 || v == "-0" {
			return "", false
		}
		segment = append(segment, v...)
	default:
		return "", false
	}
	return string(segment) + "]", !strings.Contains(string(segment), `\udc`)
}
