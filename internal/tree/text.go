package tree

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Neither JSON nor JSONPath can spell a byte that is not UTF-8. As in Python's
// "surrogateescape", byte 0xNN is written \udcNN, which no valid text uses.

// escapes matches each escape sequence. Group 1 is the hex of an invalid byte.
var escapes = regexp.MustCompile(`\\(?:u(?i:d[89ab]..)\\u....|u(?i:dc([89a-f][0-9a-f]))|.)`)

var errSurrogate = errors.New("unpaired surrogate in a string")

// appendQuoted appends s between quote marks, escaping what it must, or with
// visible set, also what a terminal would not show.
func appendQuoted(dst []byte, s string, quote byte, visible bool) []byte {
	dst = append(dst, quote)
	from := 0
	for i := 0; i < len(s); {
		c := s[i]
		if c >= ' ' && c < 0x7f && c != quote && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r == utf8.RuneError && size == 1 {
			r = 0xdc00 + rune(c)
		} else if c >= 0x7f && (!visible || unicode.IsPrint(r)) {
			i += size
			continue
		}
		dst = appendEscape(append(dst, s[from:i]...), r)
		i += size
		from = i
	}
	return append(append(dst, s[from:]...), quote)
}

func appendEscape(dst []byte, r rune) []byte {
	switch {
	case r == '"' || r == '\'' || r == '\\':
		return append(dst, '\\', byte(r))
	case r == '\n':
		return append(dst, `\n`...)
	case r == '\r':
		return append(dst, `\r`...)
	case r == '\t':
		return append(dst, `\t`...)
	case r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return fmt.Appendf(dst, `\u%04x\u%04x`, high, low)
	}
	return fmt.Appendf(dst, `\u%04x`, r)
}

// unquote decodes a JSON string whose syntax has been checked.
func unquote(raw []byte) (string, error) {
	inner := raw[1 : len(raw)-1]
	if bytes.IndexByte(inner, '\\') < 0 {
		return string(inner), nil
	}
	if text, err := jsontext.AppendUnquote(nil, raw); err == nil {
		return string(text), nil
	}
	return unquoteBytes(inner)
}

// unquoteBytes decodes the inside of a string that spells invalid bytes.
func unquoteBytes(inner []byte) (string, error) {
	var text []byte
	var invalid []int
	from := 0
	flush := func(to int) (err error) {
		text, err = jsontext.AppendUnquote(text, `"`+string(inner[from:to])+`"`)
		return err
	}
	for _, m := range escapes.FindAllSubmatchIndex(inner, -1) {
		if m[2] < 0 {
			continue
		}
		if flush(m[0]) != nil {
			return "", errSurrogate
		}
		invalid = append(invalid, len(text))
		text = append(text, hexByte(string(inner[m[2]:m[3]])))
		from = m[1]
	}
	if flush(len(inner)) != nil {
		return "", errSurrogate
	}
	// Bytes that join into a character would be a second spelling of it.
	for _, i := range invalid {
		if _, size := utf8.DecodeRune(text[i:]); size > 1 {
			return "", errSurrogate
		}
	}
	return string(text), nil
}

func hexByte(digits string) byte {
	b, _ := strconv.ParseUint(digits, 16, 8) // callers have matched two hex digits
	return byte(b)
}
