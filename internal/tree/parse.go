// Package tree holds JSON documents as plain Go values, without loss, and
// finds nodes in them by JSONPath.
package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is nil, a bool, a string, a [json.Number], a []any or a
// map[string]any. Functions that write a Value panic on any other type.
type Value = any

// MaxDepth is the deepest nesting of arrays and objects that [Parse] accepts.
const MaxDepth = 1000

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Parse reads exactly one JSON value. It refuses duplicate member names,
// invalid UTF-8, trailing data and nesting beyond [MaxDepth]. Of unpaired
// surrogates it accepts only those that [Marshal] writes for invalid bytes.
func Parse(data []byte) (Value, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("invalid UTF-8")
	}
	dec := decoders.Get().(*jsontext.Decoder)
	defer func() {
		dec.Reset(new(bytes.Buffer)) // let go of data
		decoders.Put(dec)
	}()
	// Names and surrogates are checked below, where it costs less.
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	v, err := parseValue(dec)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("no JSON value")
	}
	if err != nil {
		return nil, err
	}
	if end := dec.InputOffset(); len(bytes.TrimLeft(data[end:], " \t\r\n")) > 0 {
		return nil, fmt.Errorf("data after the JSON value, at offset %d", end)
	}
	return v, nil
}

func parseValue(dec *jsontext.Decoder) (Value, error) {
	if kind := dec.PeekKind(); kind == '{' || kind == '[' {
		if dec.StackDepth() >= MaxDepth {
			return nil, fmt.Errorf("nested more than %d levels deep", MaxDepth)
		}
		if _, err := dec.ReadToken(); err != nil {
			return nil, err
		}
		if kind == '{' {
			return parseObject(dec)
		}
		return parseArray(dec)
	}
	raw, err := dec.ReadValue()
	if err != nil {
		return nil, err
	}
	switch raw[0] {
	case '"':
		return unquote(raw)
	case 'n':
		return nil, nil
	case 't', 'f':
		return raw[0] == 't', nil
	}
	return json.Number(raw), nil
}

func parseObject(dec *jsontext.Decoder) (Value, error) {
	object := map[string]any{}
	for dec.PeekKind() != '}' {
		raw, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		name, err := unquote(raw)
		if err != nil {
			return nil, err
		}
		before := len(object)
		if object[name], err = parseValue(dec); err != nil {
			return nil, err
		}
		if len(object) == before {
			return nil, fmt.Errorf("duplicate member name %q", name)
		}
	}
	_, err := dec.ReadToken()
	return object, err
}

func parseArray(dec *jsontext.Decoder) (Value, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := parseValue(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}
