package bind

// This file holds how times are spelled.

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// furthestNumber is how far from the clock a number is still more likely a time than an id.
	furthestNumber = 2 * 366 * day
	// maxTimeLen is more than the length of any spelling.
	maxTimeLen = 72
)

// timePattern matches what may be a time. Its groups are a date, a time of day and a
// zone; a date and time as HTTP spells them; and a number, with its fraction.
var timePattern = regexp.MustCompile(`(\d{4}[-/]\d\d[-/]\d\d)(?:([T _]\d\d[:-]\d\d(?:[:-]\d\d(?:\.\d{1,9})?)?)(Z| ?[-+]\d\d(?::?\d\d)?\b)?(?: [A-Z]{3,5}(?: m=[-+][\d.]+)?\b)?)?` +
	`|([A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC|[-+]\d{4}))` +
	`|(\d{8}[T_-]\d{6}Z?|\d{8,})(\.\d{1,9})?`)

// A spelled time is one that a text holds.
type spelled struct {
	text      string
	at        time.Time // in UTC if it has no zone
	hasZone   bool
	precision time.Duration
	// spell writes another time in the same way.
	spell func(time.Time) string
}

func (s spelled) isPrecise() bool { return s.precision < time.Millisecond }

// fraction returns the word that holds the fraction of a second.
func (s spelled) fraction() string { return s.text[strings.IndexByte(s.text, '.')+1:] }

// timeAround returns the time that holds, or ends at, index i of text.
func timeAround(text string, i int) (start int, s spelled, ok bool) {
	from := max(i-maxTimeLen, 0)
	for from > 0 && isDigit(text[from-1]) && i-from < 2*maxTimeLen {
		from--
	}
	window := text[from:min(i+maxTimeLen, len(text))]
	for _, found := range timePattern.FindAllStringIndex(window, -1) {
		if from+found[0] <= i && i <= from+found[1] {
			s, ok = parseTime(window[found[0]:found[1]])
			return from + found[0], s, ok
		}
	}
	return 0, s, false
}

// eachTime calls f with the times in text, and where they start.
func eachTime(text string, f func(start int, s spelled)) {
	if !MayHoldTime(text) {
		return
	}
	for _, found := range timePattern.FindAllStringIndex(text, -1) {
		if s, ok := parseTime(text[found[0]:found[1]]); ok {
			f(found[0], s)
		}
	}
}

// wordAround widens text[start:end] by the letters and digits beside it, up to maxTimeLen on each side.
func wordAround(text string, start, end int) (from, to int) {
	from, to = start, end
	for isAlphanumeric(at(text, from-1)) && start-from < maxTimeLen {
		from--
	}
	for isAlphanumeric(at(text, to)) && to-end < maxTimeLen {
		to++
	}
	return from, to
}

// inHexID reports whether text[start:end] is a part of a long hexadecimal word. The digits
// of one such id in a hundred spell a time by chance; but "e2e1767225600" is such a word too.
func inHexID(text string, start, end int) bool {
	const shortest = 12 // the last group of a UUID
	from, to := wordAround(text, start, end)
	return to-from >= max(shortest, end-start+1) && strings.Trim(text[from:to], "0123456789abcdefABCDEF") == ""
}

// showsTime reports whether text holds a time outside what may be an id.
func showsTime(text string) (shows bool) {
	eachTime(text, func(start int, s spelled) { shows = shows || !inHexID(text, start, start+len(s.text)) })
	return shows
}

// MayHoldTime is false for most texts that hold none, and is far quicker than the pattern.
// It looks for a year and what follows one, or a long number.
func MayHoldTime(text string) bool {
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && isDigit(text[i]) {
			i++
		}
		if digits := i - start; digits >= 4 && strings.IndexByte("-/ ", at(text, i)) >= 0 && isDigit(at(text, i+1)) || digits >= 8 && text[start] != '0' {
			return true
		}
	}
	return false
}

// EachTime calls f with the times in text.
func EachTime(text string, f func(time string)) {
	eachTime(text, func(_ int, s spelled) { f(s.text) })
}

// Times returns those that text holds.
func Times(text string) (times []time.Time) {
	eachTime(text, func(_ int, s spelled) { times = append(times, s.at) })
	return times
}

// WithoutTimes returns text with a mark in the place of each time.
func WithoutTimes(text string) string {
	var out strings.Builder
	done := 0
	eachTime(text, func(start int, s spelled) {
		out.WriteString(text[done:start] + "(time)")
		done = start + len(s.text)
	})
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// parseTime takes the whole of text.
func parseTime(text string) (s spelled, ok bool) {
	groups := timePattern.FindStringSubmatch(text)
	switch {
	case groups == nil || groups[0] != text:
		return s, false
	case groups[1] != "":
		s, ok = parseDate(groups[1], groups[2], groups[3], text)
	case strings.HasSuffix(groups[4], "T") || strings.HasSuffix(groups[4], "C"):
		s, ok = parseLayout(time.RFC1123[:len(time.RFC1123)-3]+text[len(text)-3:], text, time.Second, true)
	case groups[4] != "":
		s, ok = parseLayout(time.RFC1123Z, text, time.Second, true)
	default:
		s, ok = parseNumber(groups[5], groups[6])
	}
	s.text = text
	return s, ok && s.at.Year() >= 1990 && s.at.Year() < 2200
}

func parseDate(date, clock, zone, text string) (spelled, bool) {
	layout, precision := "2006"+date[4:5]+"01"+date[7:8]+"02", day
	if clock != "" {
		layout, precision = layout+clock[:1]+"15"+clock[3:4]+"04", time.Minute
	}
	if len(clock) > len("T15:04") {
		_, fraction, _ := strings.Cut(clock, ".")
		layout, precision = layout+clock[6:7]+"05"+fractionLayout(fraction), precisionOf(fraction)
	}
	offset := strings.TrimLeft(zone, " ")
	layout += zone[:len(zone)-len(offset)] + map[int]string{1: "Z07:00", 3: "-07", 5: "-0700", 6: "-07:00"}[len(offset)]
	known := len(date + clock + zone)
	s, ok := parseLayout(layout, text[:known], precision, zone != "")
	s.spell = func(t time.Time) string { return t.Format(layout) + text[known:] }
	return s, ok
}

func fractionLayout(digits string) string {
	if digits == "" {
		return ""
	}
	return "." + strings.Repeat("0", len(digits))
}

func precisionOf(fraction string) time.Duration {
	precision := time.Second
	for range fraction {
		precision /= 10
	}
	return precision
}

func parseLayout(layout, text string, precision time.Duration, hasZone bool) (spelled, bool) {
	at, err := time.ParseInLocation(layout, text, time.UTC)
	return spelled{at: at, hasZone: hasZone, precision: precision, spell: func(t time.Time) string { return t.Format(layout) }}, err == nil
}

// parseNumber takes a date with no marks in it, or a count since 1970.
func parseNumber(whole, fraction string) (spelled, bool) {
	fraction = strings.TrimPrefix(fraction, ".")
	unit := map[int]time.Duration{10: time.Second, 13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}[len(whole)]
	n, err := strconv.ParseInt(whole, 10, 64)
	switch {
	case len(whole) == len("20060102") && fraction == "":
		return parseLayout("20060102", whole, day, false)
	case len(whole) == len("20060102150405") && fraction == "":
		return parseLayout("20060102150405", whole, time.Second, false)
	case len(whole) > 8 && !isDigit(whole[8]) && fraction == "":
		return parseLayout("20060102"+whole[8:9]+"150405"+whole[15:], whole, time.Second, whole[15:] != "")
	case unit == 0 || err != nil || fraction != "" && unit != time.Second:
		return spelled{}, false
	}
	perSecond := int64(time.Second / unit)
	parts, _ := strconv.ParseInt(cmp.Or(fraction, "0"), 10, 64) // at most nine digits
	precision := min(unit, precisionOf(fraction))
	at := time.Unix(n/perSecond, n%perSecond*int64(unit)+parts*int64(precision)).UTC()
	return spelled{at: at, hasZone: true, precision: precision, spell: func(t time.Time) string {
		return strconv.FormatInt(t.UnixNano()/int64(unit), 10) + t.Format(fractionLayout(fraction))
	}}, true
}

// respellings returns a pair of times as it is, and as a server is likely to give it back.
func respellings(p Pair) []Pair {
	pairs := []Pair{p}
	was, _ := parseTime(p.Recorded)
	now, _ := parseTime(p.Live)
	if !was.hasZone || was.precision >= time.Second {
		return pairs
	}
	for _, cut := range []func(time.Time) time.Time{
		func(t time.Time) time.Time { return t.Round(time.Microsecond) },
		func(t time.Time) time.Time { return t.Truncate(time.Microsecond) },
		func(t time.Time) time.Time { return t.Truncate(time.Millisecond) },
	} {
		a, b := cut(was.at), cut(now.at)
		pairs = append(pairs, Pair{a.Format(time.RFC3339Nano), b.Format(time.RFC3339Nano), Time},
			Pair{a.UTC().Format(time.RFC3339Nano), b.UTC().Format(time.RFC3339Nano), Time})
	}
	return append(pairs, p) // which wins over a respelling that is the same text
}
