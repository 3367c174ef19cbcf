package bind

import (
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/internal/placeholder"
)

// A Trial explains the differences between one recorded document and a live one.
// It does not change its table.
type Trial struct {
	table *Table
	// Pairs holds what has to be added to the table for the explanations to hold.
	Pairs []Pair
	live  map[string]string // of the one-to-one Pairs, by recorded value
	taken map[string]bool   // their live values
}

// Try returns a trial with no pairs.
func (t *Table) Try() *Trial { return &Trial{table: t} }

// Align returns live with the recorded value wherever a pair explains a difference.
// Evidence is Nonce or Declared if the text is known to be generated, and otherwise None.
func (tr *Trial) Align(recorded, live string, evidence Kind) string {
	aligned, pairs := tr.walk(recorded, live, evidence, "-_")
	if aligned != recorded && strings.ContainsAny(recorded+live, "+/=") {
		if asBase64, others := tr.walk(recorded, live, evidence, "-_+/="); asBase64 == recorded && isBase64(others) {
			aligned, pairs = asBase64, others
		}
	}
	if aligned != recorded && evidence != None && !slices.ContainsFunc(pairs, func(p Pair) bool { return p.Kind > Address }) {
		if p, ok := tr.pair(recorded, live, evidence, nil); ok {
			aligned, pairs = recorded, []Pair{p}
		}
	}
	for _, p := range pairs {
		tr.add(p)
	}
	return aligned
}

// isBase64 keeps several segments of a path from being taken for one value.
func isBase64(pairs []Pair) bool {
	return !slices.ContainsFunc(pairs, func(p Pair) bool {
		return len(p.Recorded) != len(p.Live) || strings.ToLower(p.Recorded) == p.Recorded
	})
}

func (tr *Trial) add(p Pair) {
	tr.Pairs = append(tr.Pairs, p)
	if p.Kind == Time {
		return
	}
	if tr.live == nil {
		tr.live, tr.taken = map[string]string{}, map[string]bool{}
	}
	tr.live[p.Recorded], tr.taken[p.Live] = p.Live, true
}

// walk goes along both texts. Where they differ, it takes the time or the word
// that each has there. Marks are the characters that do not end a word.
func (tr *Trial) walk(recorded, live string, evidence Kind, marks string) (aligned string, pairs []Pair) {
	inWord := func(c byte) bool { return isAlphanumeric(c) || c != 0 && strings.IndexByte(marks, c) >= 0 }
	var out strings.Builder
	for {
		same := 0
		for same < len(recorded) && same < len(live) && recorded[same] == live[same] {
			same++
		}
		if same == len(recorded) && same == len(live) {
			return out.String() + live, pairs
		}
		start, p, areTimes := tr.timesAt(recorded, live, same)
		ok := p.Kind == Time
		if !ok && (!areTimes || evidence != None) {
			start, p.Recorded, p.Live = wordsAt(recorded, live, same, inWord)
			if start+len(p.Recorded) <= same && start+len(p.Live) <= same {
				return out.String() + live, pairs
			}
			var paired Pair
			if paired, ok = tr.pair(p.Recorded, p.Live, evidence, pairs); ok {
				p = paired
			}
		}
		out.WriteString(live[:start])
		if ok {
			out.WriteString(p.Recorded)
			pairs = append(pairs, p)
			if p.Kind == Time {
				pairs = append(pairs, namesAround(recorded, live, start, p)...)
			}
		} else {
			out.WriteString(p.Live)
		}
		recorded, live = recorded[start+len(p.Recorded):], live[start+len(p.Live):]
	}
}

// namesAround returns the pair of words, if any, that the times at start are a part of,
// such as "run1767225600". Answers are rewritten only in whole words.
func namesAround(recorded, live string, start int, times Pair) []Pair {
	from, to := wordAround(recorded, start, start+len(times.Recorded))
	before, after := recorded[from:start], recorded[start+len(times.Recorded):to]
	if before+after == "" || !strings.HasPrefix(live[start:], times.Live+after) {
		return nil
	}
	return []Pair{{recorded[from:to], before + times.Live + after, Time}}
}

// timesAt returns the times that both texts have around i. Their Kind is Time if one
// has moved to the other. If not, it is wrong, though each replay gives another.
func (tr *Trial) timesAt(recorded, live string, i int) (start int, p Pair, areTimes bool) {
	t := tr.table
	if t.Clock == nil {
		return 0, p, false
	}
	start, was, okRecorded := timeAround(recorded, i)
	liveStart, now, okLive := timeAround(live, i)
	if !okRecorded || !okLive || start != liveStart || start+max(len(was.text), len(now.text)) <= i {
		return 0, p, false
	}
	p = Pair{was.text, now.text, None}
	// A coarser time is in an answer too by chance.
	if t.Clock.hasMoved(was, now) && (!was.isPrecise() || t.Introduced == nil || !t.Introduced(was.fraction())) {
		return start, Pair{was.text, now.text, Time}, true
	}
	if (was.precision == day) != (now.precision == day) && (isAlphanumeric(at(recorded, start+len(was.text))) || isAlphanumeric(at(live, start+len(now.text)))) {
		return start, p, false // a date and an id, whose first digits happen to spell a time of day
	}
	return start, p, strings.Trim(was.text, "0123456789") != "" || was.at.Sub(t.Clock.Recorded.From).Abs() < furthestNumber
}

var uuidPattern = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

const uuidLen = 36

// wordsAt returns what two texts have in the place of their first difference, at i:
// two UUIDs, or else two words without the pieces that they share at their ends.
func wordsAt(recorded, live string, i int, inWord func(byte) bool) (start int, was, now string) {
	for start = i; inWord(at(recorded, start-1)); start-- {
	}
	word := func(text string) string {
		end := i
		for inWord(at(text, end)) {
			end++
		}
		return text[start:end]
	}
	was, now = word(recorded), word(live)
	from := max(i-start-uuidLen+1, 0)
	if a := uuidPattern.FindStringIndex(was[from:]); a != nil && from+a[0] <= i-start && slices.Equal(a, uuidPattern.FindStringIndex(now[from:])) {
		return start + from + a[0], was[from+a[0] : from+a[1]], now[from+a[0] : from+a[1]]
	}
	head, tail := i-start, 0
	for head > 0 && isAlphanumeric(was[head-1]) {
		head--
	}
	for n := 1; n < len(was)-head && n < len(now)-head && was[len(was)-n] == now[len(now)-n]; n++ {
		if !isAlphanumeric(was[len(was)-n]) && min(len(was), len(now))-n > i-start {
			tail = n
		}
	}
	if a, b := was[head:len(was)-tail], now[head:len(now)-tail]; min(len(a), len(b)) >= minRandom {
		return start + head, a, b
	}
	return start, was, now
}

// pair reports whether live may stand for recorded, beside the pairs in hand.
func (tr *Trial) pair(recorded, live string, evidence Kind, inHand []Pair) (Pair, bool) {
	t := tr.table
	p := Pair{recorded, live, evidence}
	if t.MayGuess != nil && evidence != Declared {
		p.Kind = Guessed
	}
	for _, bound := range []map[string]string{t.live, tr.live} {
		if earlier, ok := bound[recorded]; ok {
			return p, earlier == live
		}
	}
	for _, other := range inHand {
		if other.Kind != Time && (other.Recorded == recorded || other.Live == live) {
			return p, other.Recorded == recorded && other.Live == live
		}
	}
	_, liveIsTaken := t.recorded[live]
	_, liveWasRewritten := t.live[live]
	switch {
	case p.Kind == None, recorded == "", live == "", liveIsTaken, liveWasRewritten, tr.taken[live]:
	case placeholder.In(recorded), placeholder.In(live):
	case evidence == None && !looksGenerated(recorded, live):
	case p.Kind == Guessed && !t.MayGuess(recorded):
	case t.Introduced != nil && t.Introduced(recorded):
	default:
		return p, true
	}
	return p, false
}

// looksGenerated spares a second replay for what is plainly a changed word or number.
func looksGenerated(recorded, live string) bool {
	const shortestWord = 8
	isWord := func(s string) bool {
		return len(s) < shortestWord && strings.Trim(s[1:], "abcdefghijklmnopqrstuvwxyz") == ""
	}
	shorter, longer := min(len(recorded), len(live)), max(len(recorded), len(live))
	return shorter >= minRandom && longer-shorter <= longer/4 && (!isWord(recorded) || !isWord(live))
}

var camelCase = regexp.MustCompile(`^[a-z]*([A-Z]+[a-z]{2,})+$`)

// Resembles reports whether two texts differ only in values that look made up, and
// returns the first of those in recorded.
func Resembles(recorded, live string) (value string, ok bool) {
	trial := (&Table{MayGuess: func(value string) bool {
		return strings.ContainsAny(value, "0123456789") && !showsTime(value) || len(value) >= longValue && !strings.ContainsAny(value, "-_0123456789") && !camelCase.MatchString(value)
	}}).Try()
	if recorded == live || trial.Align(recorded, live, None) != recorded {
		return "", false
	}
	return trial.Pairs[0].Recorded, true
}
