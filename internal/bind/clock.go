package bind

import (
	"math"
	"slices"
	"time"
)

// slack allows for a time that was read just before its session began.
const slack = time.Second

// A Span is the time in which a run read the clock, in that run's zone.
type Span struct{ From, To time.Time }

// A Clock knows when the recording was made, and when the run is.
type Clock struct {
	Recorded Span
	Live     func() Span
}

// Overlaps reports whether the run is so soon after its recording that a time which
// has moved cannot be told from one which has not.
func (c *Clock) Overlaps() bool {
	return c.Live().From.Sub(c.Recorded.To).Abs() <= c.Live().To.Sub(c.Live().From)+c.Recorded.To.Sub(c.Recorded.From)+2*slack
}

// HasPassed reports whether text is a time that lies between the recording and the run.
func (c *Clock) HasPassed(text string) bool {
	s, ok := parseTime(text)
	return ok && s.at.After(c.Recorded.To) && s.at.Before(c.Live().To)
}

// hasMoved reports whether one program could have made both times from its clock: by
// adding a duration, days or months, and by cutting it to a minute, an hour or a day.
func (c *Clock) hasMoved(was, now spelled) bool {
	if was.hasZone != now.hasZone || (was.precision == day) != (now.precision == day) {
		return false
	}
	if c.Overlaps() && !c.couldHaveMade(was) {
		return false
	}
	live := c.Live()
	inUTC := func(s Span) Span { return Span{s.From.UTC(), s.To.UTC()} }
	return hasMoved(was, now, inUTC(c.Recorded), inUTC(live)) || hasMoved(was, now, c.Recorded, live)
}

// couldHaveMade tells a far time from an id that looks like one, for a run in which both
// may seem to have moved. Whoever adds more than a day adds whole quarters of an hour.
func (c *Clock) couldHaveMade(s spelled) bool {
	const round = 15 * time.Minute
	since := s.at.Sub(c.Recorded.From.Add(-2 * slack))
	return since.Abs() <= day || s.at.Truncate(time.Minute).Equal(s.at) ||
		(since%round+round)%round <= c.Recorded.To.Sub(c.Recorded.From)+3*slack
}

// hasMoved goes by what the wall clocks of the two spans show.
func hasMoved(was, now spelled, recorded, live Span) bool {
	a, b := was.wall(recorded.From.Location()), now.wall(live.From.Location())
	if fine := max(was.precision, now.precision); fine <= time.Second { // some spellings drop zeros at the end
		a, b = a.Truncate(fine), b.Truncate(fine)
	}
	const month = 30.436875 * float64(day)
	for _, months := range slices.Compact([]int{0, int(math.Round(float64(a.Sub(wall(recorded.From))) / month))}) {
		edge := func(t time.Time, unit time.Duration) time.Time { return wall(t).AddDate(0, months, 0).Truncate(unit) }
		for _, unit := range []time.Duration{max(was.precision, now.precision), time.Minute, time.Hour, day} {
			if !a.Truncate(unit).Equal(a) || !b.Truncate(unit).Equal(b) {
				break
			}
			least := edge(live.From.Add(-slack), unit).Sub(edge(recorded.To, unit))
			most := edge(live.To, unit).Sub(edge(recorded.From.Add(-slack), unit))
			if moved := b.Sub(a); least <= moved && moved <= most {
				return true
			}
		}
	}
	return false
}

// wall returns what a clock in t's zone shows, as a time in UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func (s spelled) wall(zone *time.Location) time.Time {
	if s.hasZone {
		return wall(s.at.In(zone))
	}
	return s.at
}

// ToRecorded calls f with each time in text that seems to come from this run's clock,
// and with what it would have been in the recorded run. Wanted is told whether a time is the present.
func (c *Clock) ToRecorded(text string, wanted func(time string, isNow bool) bool, f func(start, end int, with string)) {
	live := c.Live()
	length := live.To.Sub(live.From) + slack
	eachTime(text, func(start int, s spelled) {
		now, then := live.From, c.Recorded.From
		if !s.hasZone && wall(now).Sub(s.at).Abs() < now.Sub(s.at).Abs() {
			now, then = wall(now), wall(then)
		}
		if s.precision > time.Second {
			now, then = now.Truncate(s.precision), then.Truncate(s.precision)
		}
		// What is added to the time is nearly always whole minutes, and a constant is nearly always round.
		since := s.at.Sub(now.Add(-slack - s.precision))
		isNow := since >= 0 && since <= length+2*s.precision
		isLater := !s.at.Truncate(time.Minute).Equal(s.at) && (since%time.Minute+time.Minute)%time.Minute <= length+2*s.precision
		isID := since.Abs() > furthestNumber && inHexID(text, start, start+len(s.text))
		if (isNow || isLater) && !isID && wanted(s.text, isNow) {
			f(start, start+len(s.text), s.spell(s.at.Add(then.Sub(now.Round(0)))))
		}
	})
}
