package bind

import (
	"bytes"
	"slices"
	"strings"
)

// prefixLen is the length of the shortest text that a replacer finds.
const prefixLen = 4

// A replacer finds many texts in one pass, however many are added meanwhile.
type replacer struct {
	with    map[string]replacement
	lengths map[[prefixLen]byte][]int // of the texts with a prefix, longest first
	starts  [256]bool
}

type replacement struct {
	text string
	fits boundary
}

// A boundary reports whether text[start:end] stands by itself.
type boundary func(text []byte, start, end int) bool

func (r *replacer) add(from, to string, fits boundary) {
	if _, known := r.with[from]; len(from) < prefixLen || from == to && !known {
		return
	}
	if r.with == nil {
		r.with, r.lengths = map[string]replacement{}, map[[prefixLen]byte][]int{}
	}
	r.with[from], r.starts[from[0]] = replacement{to, fits}, true
	prefix := [prefixLen]byte([]byte(from[:prefixLen]))
	if i, has := slices.BinarySearchFunc(r.lengths[prefix], len(from), func(a, b int) int { return b - a }); !has {
		r.lengths[prefix] = slices.Insert(r.lengths[prefix], i, len(from))
	}
}

func (r *replacer) find(text []byte, f func(start, end int, with string)) {
	for i := 0; i+prefixLen <= len(text) && len(r.with) > 0; i++ {
		if !r.starts[text[i]] {
			continue
		}
		for _, n := range r.lengths[[prefixLen]byte(text[i:])] {
			if with, ok := r.with[string(text[i:min(i+n, len(text))])]; ok && i+n <= len(text) && with.fits(text, i, i+n) {
				f(i, i+n, with.text)
				i += n - 1
				break
			}
		}
	}
}

func (r *replacer) replace(text string) string {
	if len(r.with) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	r.find([]byte(text), func(start, end int, with string) {
		out.WriteString(text[done:start] + with)
		done = end
	})
	return out.String() + text[done:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

// at returns 0 outside text.
func at[T string | []byte](text T, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isWholeWord(text []byte, start, end int) bool {
	afterEscape := at(text, start-2) == '\\' || at(text, start-3) == '%'
	return (!isAlphanumeric(at(text, start-1)) || afterEscape) && !isAlphanumeric(at(text, end))
}

// isWholeTime also keeps a date, or a minute, from being taken for the start of a longer time.
func isWholeTime(text []byte, start, end int) bool {
	if isDigit(at(text, end+1)) && len(timePattern.Find(text[start:min(start+maxTimeLen, len(text))])) > end-start {
		return false
	}
	continuations := ". +-"
	if end-start >= longValue && !bytes.ContainsAny(text[start:end], "-/:T") { // a count takes no hour and no zone
		continuations = "."
	}
	return isWholeWord(text, start, end) && (!strings.ContainsRune(continuations, rune(at(text, end))) || !isDigit(at(text, end+1)))
}
