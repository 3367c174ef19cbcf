// Package bind says which value of a run stands for which of its recording: an id
// that the program generates, a time that has moved with the clock, a test server's
// address.
//
// A [Trial] explains differences and has no effects. Once a pair of calls is
// accepted, its pairs are added to the run's [Table], which then rewrites what the
// program sends and is answered.
package bind

import (
	"net/url"
	"slices"
	"strings"
)

// A Kind says on what evidence two values were paired.
type Kind int

// The kinds. Those from Guessed on are one to one.
const (
	None     Kind = iota
	Time          // it has moved as the clock has
	Address       // of a test server
	Guessed       // it looks generated, which a second replay has to confirm
	Nonce         // a protocol says that it is generated
	Declared      // a rule does
)

// A Pair is a recorded value, and what the run has in its place.
type Pair struct {
	Recorded, Live string
	Kind           Kind
}

// A Table holds the pairs of one run. Its zero value has none, and shifts no
// times. It is not safe for concurrent use.
type Table struct {
	// Clock, if set, lets times move.
	Clock *Clock
	// Introduced reports whether an answer or the inbound request brought a value
	// into the recording. Such a value is never bound.
	Introduced func(recorded string) bool
	// MayGuess, if set, reports whether a value may be bound until a second replay
	// has its say. A nonce then needs that replay too.
	MayGuess func(recorded string) bool

	pairs          []Pair
	live, recorded map[string]string // of the one-to-one pairs, by the other side
	recordedTimes  map[string]string // by the live ones
	toLive         replacer
	toRecorded     replacer
	addresses      replacer
}

// Pairs returns the one-to-one pairs, in the order in which they were added.
func (t *Table) Pairs() []Pair { return slices.Clone(t.pairs) }

// Add adds pairs. Of two that are not one to one, the later holds.
func (t *Table) Add(pairs ...Pair) {
	for _, p := range pairs {
		switch p.Kind {
		case Time:
			if t.recordedTimes == nil {
				t.recordedTimes = map[string]string{}
			}
			for _, spelled := range respellings(p) {
				t.recordedTimes[spelled.Live] = spelled.Recorded
				t.toLive.add(spelled.Recorded, spelled.Live, isWholeTime)
			}
		case Address:
			t.addresses.add(p.Recorded, p.Live, isWholeWord)
			t.addBothSpellings(&t.toLive, p.Recorded, p.Live, isWholeWord)
		default:
			t.addOneToOne(p)
		}
	}
}

func (t *Table) addOneToOne(p Pair) {
	if _, known := t.live[p.Recorded]; known {
		return
	}
	if t.live == nil {
		t.live, t.recorded = map[string]string{}, map[string]string{}
	}
	t.pairs, t.live[p.Recorded], t.recorded[p.Live] = append(t.pairs, p), p.Live, p.Recorded
	// A short value could be anywhere by chance, so it is only checked, where a difference shows it.
	if !isDistinctive(p.Recorded) || !isDistinctive(p.Live) {
		return
	}
	fits := isWholeWord
	if min(len(p.Recorded), len(p.Live)) >= longValue {
		fits = func([]byte, int, int) bool { return true }
	}
	t.addBothSpellings(&t.toLive, p.Recorded, p.Live, fits)
	t.addBothSpellings(&t.toRecorded, p.Live, p.Recorded, fits)
}

func (t *Table) addBothSpellings(r *replacer, from, to string, fits boundary) {
	r.add(from, to, fits)
	if escaped := url.QueryEscape(from); escaped != from {
		r.add(escaped, url.QueryEscape(to), fits)
	}
}

const (
	// minRandom is the length of the shortest value that can look generated.
	minRandom = 6
	// longValue is the length from which a value is not inside another word by chance.
	longValue = 10
)

func isDistinctive(value string) bool {
	return len(value) >= minRandom || len(value) >= prefixLen && strings.Trim(value, "0123456789") != "" && strings.ContainsAny(value, "0123456789")
}

// RewritesAnswers and RewritesRequests report whether ToLive and ToRecorded can find anything.
func (t *Table) RewritesAnswers() bool  { return len(t.toLive.with) > 0 }
func (t *Table) RewritesRequests() bool { return len(t.toRecorded.with) > 0 }

// ToLive calls f, from left to right, with each recorded value in an answer's text and its live one.
func (t *Table) ToLive(text []byte, f func(start, end int, with string)) { t.toLive.find(text, f) }

// ToRecorded is the inverse of ToLive, for the one-to-one pairs in what the program sends.
func (t *Table) ToRecorded(text []byte, f func(start, end int, with string)) {
	t.toRecorded.find(text, f)
}

// RecordedTime returns the time that a live one has last stood for, or "".
func (t *Table) RecordedTime(live string) string { return t.recordedTimes[live] }

// WithLiveAddresses returns recorded text with the addresses of this run's servers.
func (t *Table) WithLiveAddresses(text string) string { return t.addresses.replace(text) }

// Address returns the address that has last stood for a recorded one, or "".
func (t *Table) Address(recorded string) string { return t.addresses.with[recorded].text }
