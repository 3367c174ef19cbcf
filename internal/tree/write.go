package tree

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Marshal returns v as compact JSON with sorted members, numbers as spelled
// and no HTML escaping. A byte that is not UTF-8 is written as an unpaired
// surrogate (0xff as \udcff), so that [Parse] gives back exactly v.
func Marshal(v Value) []byte { return appendValue(nil, v, false) }

// AppendCanonical appends bytes that are equal for two values exactly when
// they mean the same. Numbers count as exact decimals: 1, 1.0 and 1e0 are one.
func AppendCanonical(dst []byte, v Value) []byte { return appendValue(dst, v, true) }

func appendValue(dst []byte, v Value, canonical bool) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, v)
	case string:
		return appendQuoted(dst, v, '"', false)
	case json.Number:
		if canonical {
			return appendDecimal(dst, string(v))
		}
		return append(dst, v...)
	case []any:
		dst = append(dst, '[')
		for i, item := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, item, canonical)
		}
		return append(dst, ']')
	case map[string]any:
		dst = append(dst, '{')
		for i, name := range sortedNames(make([]string, 0, 16), v) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(dst, name, '"', false), ':')
			dst = appendValue(dst, v[name], canonical)
		}
		return append(dst, '}')
	}
	panic(fmt.Sprintf("tree: a %T is not a Value", v))
}

// sortedNames fills buf, which can live on the caller's stack.
func sortedNames(buf []string, object map[string]any) []string {
	for name := range object {
		buf = append(buf, name)
	}
	slices.Sort(buf)
	return buf
}

// appendDecimal appends a number's significant digits and power of ten.
func appendDecimal(dst []byte, number string) []byte {
	number, negative := strings.CutPrefix(number, "-")
	exponent := "0"
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number, exponent = number[:i], number[i+1:]
	}
	whole, fraction, _ := strings.Cut(number, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	dst = append(append(dst, digits...), 'e')
	shift := int64(len(padded) - len(digits) - len(fraction))
	if small, err := strconv.ParseInt(exponent, 10, 32); err == nil {
		return strconv.AppendInt(dst, small+shift, 10)
	}
	large, ok := new(big.Int).SetString(exponent, 10)
	if !ok {
		panic(fmt.Sprintf("tree: bad exponent %q in a number", exponent))
	}
	return append(dst, large.Add(large, big.NewInt(shift)).String()...)
}
