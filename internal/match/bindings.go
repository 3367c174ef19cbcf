package match

// This file holds how a run's own values are explained, and put into its answers.

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"sync"

	"github.com/retake/retake/compare"
	"github.com/retake/retake/internal/bind"
	"github.com/retake/retake/internal/event"
	"github.com/retake/retake/internal/kinds"
	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/sqltext"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/internal/timeline"
	"github.com/retake/retake/internal/tree"
)

func (m *Matcher) startBinding() {
	origins := sync.OnceValue(func() bind.Origins { return bind.OriginsOf(m.file.Events) })
	m.table.Introduced = func(value string) bool { return origins().Introduced(value) }
	m.timesOverlap = func() bool { return false }
	if !m.view.Binds {
		return
	}
	m.table.MayGuess = m.MayGuess
	if from, to, ok := timeline.Span(m.file); ok && m.LiveSpan != nil {
		m.table.Clock = &bind.Clock{Recorded: bind.Span{From: from, To: to}, Live: m.LiveSpan}
		m.timesOverlap = sync.OnceValue(m.table.Clock.Overlaps)
	}
}

// Bound returns the values that have been bound one to one.
func (m *Matcher) Bound() []bind.Pair {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.table.Pairs()
}

// Bind adds what another Matcher has bound in the same run.
func (m *Matcher) Bind(pairs []bind.Pair) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.table.Add(pairs...)
}

// generated returns the nodes of a document that are known to be made up, by what says so.
func (m *Matcher) generated(e *take.Event, doc tree.Value) map[bind.Kind][]tree.Node {
	object, _ := doc.(event.Object)
	return map[bind.Kind][]tree.Node{bind.Nonce: m.view.Nonces(object), bind.Declared: m.Rules(e).Generated(doc)}
}

// coarsen takes out of a request's document, in place, what may yet be bound or shifted.
func (m *Matcher) coarsen(e *take.Event, doc tree.Value) tree.Value {
	object, _ := doc.(event.Object)
	for _, n := range append(m.view.Nonces(object), m.Rules(e).Generated(doc)...) {
		doc = n.Location.Set(doc, "*")
	}
	asked, _ := object["request"].(event.Object)
	if statement, ok := asked["statement"].(string); ok && m.view.OpensBodies {
		asked["statement"] = sqltext.Normalize(statement)
	}
	if m.table.Clock != nil {
		return withoutTimes(doc)
	}
	return doc
}

// withoutTimes changes doc in place, unless it is a single value.
func withoutTimes(doc tree.Value) tree.Value {
	doc, _ = stripTimes(doc)
	return doc
}

func stripTimes(doc tree.Value) (_ tree.Value, isNew bool) {
	text := ""
	switch v := doc.(type) {
	case string:
		text = v
	case json.Number:
		text = string(v)
	case []tree.Value:
		for i := range v {
			v[i], _ = stripTimes(v[i])
		}
	case event.Object:
		for name, member := range v {
			if stripped, isNew := stripTimes(member); isNew {
				v[name] = stripped
			}
		}
	}
	if stripped := bind.WithoutTimes(text); stripped != text {
		return stripped, true
	}
	return doc, false
}

// align returns each difference with what the trial explains put right on its
// replayed side. Live is the document that they were found in.
func (m *Matcher) align(trial *bind.Trial, e *take.Event, live tree.Value, found []compare.Difference) []compare.Difference {
	evidence := map[string]bind.Kind{}
	for kind, nodes := range m.generated(e, live) {
		for _, n := range nodes {
			text := string(tree.Marshal(n.Value))
			evidence[text] = max(evidence[text], kind)
		}
	}
	if !m.view.Binds && len(evidence) == 0 && !m.table.RewritesAnswers() {
		return found
	}
	aligned := slices.Clone(found)
	for _, known := range [...]bool{true, false} { // a value is bound where it is known to be generated, and then follows
		for i := range aligned {
			if d := &aligned[i]; d.Kind == compare.Changed && (evidence[found[i].Replayed] != bind.None) == known {
				m.alignValue(trial, d, evidence[d.Replayed])
			}
		}
	}
	m.alignMembers(trial, aligned)
	return aligned
}

// memberPath splits a path into that of an object, and the name of its member.
var memberPath = regexp.MustCompile(`^(.*)(?:\.(\w+)|\['([^'\\]+)'\])$`)

// alignMembers explains a member that has gone by one that has come, if their names
// and values differ only in what can be bound, as in an object that is keyed by ids.
func (m *Matcher) alignMembers(trial *bind.Trial, found []compare.Difference) {
	const most = 64 // each is tried with each
	type member struct {
		*compare.Difference
		object, text string
	}
	members := map[compare.Kind][]member{}
	for i, d := range found {
		if parts := memberPath.FindStringSubmatch(d.Path); parts != nil && len(members[d.Kind]) < most {
			members[d.Kind] = append(members[d.Kind], member{&found[i], parts[1], parts[2] + parts[3] + " " + d.Recorded + d.Replayed})
		}
	}
	for _, gone := range members[compare.Removed] {
		for _, come := range members[compare.Added] {
			explains := func(t *bind.Trial) bool { return t.Align(gone.text, come.text, bind.None) == gone.text }
			if gone.object == come.object && come.Recorded == "" && explains(m.table.Try()) && explains(trial) {
				gone.Replayed, come.Recorded = gone.Recorded, come.Replayed
				break
			}
		}
	}
}

func (m *Matcher) alignValue(trial *bind.Trial, d *compare.Difference, evidence bind.Kind) {
	text := func(value string) string {
		doc, _ := tree.Parse([]byte(value)) // compare has written it
		if s, isString := doc.(string); isString {
			value = s
		}
		if d.Path == "$.request.statement" && m.view.OpensBodies {
			return sqltext.Normalize(value)
		}
		return value
	}
	recorded, live := text(d.Recorded), text(d.Replayed)
	if evidence == bind.Declared && (d.Path == "$.request.path" || d.Path == "$.request.statement") {
		_, ok := bind.Resembles(recorded, live)
		if !ok { // it may hold a time that has moved, too
			_, ok = bind.Resembles(recorded, m.table.Try().Align(recorded, live, bind.None))
		}
		if !ok { // or any call would do
			evidence = bind.None
		}
	}
	if moved := m.table.WithLiveAddresses(recorded); event.WithoutPorts(recorded) != event.WithoutPorts(live) {
		recorded, live = event.WithoutPorts(moved), event.WithoutPorts(live)
	} else {
		live = recorded
	}
	d.Recorded, d.Replayed = string(tree.Marshal(recorded)), string(tree.Marshal(trial.Align(recorded, live, evidence)))
}

func everyPart(int) bool { return true }

// replace is redact.Replace, for an event that has been read once already.
func (m *Matcher) replace(e *take.Event, wanted func(part int) bool, find redact.Finder) *take.Event {
	if replaced, err := redact.Replace(e, m.Store, wanted, find); err == nil {
		return replaced
	}
	return e
}

// withRecordedValues returns what the program sends, with the recorded value for each bound one.
func (m *Matcher) withRecordedValues(e *take.Event) *take.Event {
	if !m.table.RewritesRequests() {
		return e
	}
	return m.replace(e, everyPart, m.table.ToRecorded)
}

// answerFor returns the recorded call as the program is to be given it. The later
// turns of a conversation are left to Received.
func (m *Matcher) answerFor(en *Entry, request *take.Event) *take.Event {
	isAnswer := func(part int) bool {
		name := en.Event.Parts[part].Name
		return part > 0 && name != event.Sent && name != event.Received
	}
	m.pairRPCIDs(en, en.Event.Request(), request.Request())
	return m.withLiveValues(en, en.Event, isAnswer)
}

// Received returns the part of the conversation of en at an index, as the program is to be given it.
func (m *Matcher) Received(en *Entry, part int) *take.Part {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.withLiveValues(en, &take.Event{Kind: en.Event.Kind, Parts: []take.Part{en.Event.Parts[part]}}, everyPart).Request()
}

func (m *Matcher) withLiveValues(en *Entry, e *take.Event, wanted func(part int) bool) *take.Event {
	if m.table.RewritesAnswers() {
		e = m.replace(e, wanted, m.table.ToLive)
	}
	e = m.restore(e, wanted)
	if en.rpcIDs == nil {
		return e
	}
	return m.replace(e, wanted, func(text []byte, f func(start, end int, with string)) {
		event.EachRPCAnswerID(text, func(start, end int) {
			if id, ok := en.rpcIDs[string(text[start:end])]; ok {
				f(start, end, id)
			}
		})
	})
}

// restore puts values in the place of the placeholders that the program is to be given.
func (m *Matcher) restore(e *take.Event, wanted func(part int) bool) *take.Event {
	run := redact.Run{Brought: m.credentials.brought, ToLive: m.table.ToLive, ReadsRecordedClock: m.readsClock}
	if clock := m.table.Clock; clock != nil {
		run.Later = clock.Live().From.Sub(clock.Recorded.From)
	}
	if restored, err := m.Masker.Restore(e, m.Store, wanted, run); err == nil {
		return restored
	}
	return e // serving it will fail
}

// pairRPCIDs has the answers of en carry the ids that a message was just sent with.
func (m *Matcher) pairRPCIDs(en *Entry, recorded, live *take.Part) {
	if !m.view.Binds || en.Event.Kind != kinds.HTTP {
		return
	}
	was := event.RPCIDs(recorded.Body)
	if was == nil {
		return
	}
	if en.rpcIDs == nil {
		en.rpcIDs = map[string]string{}
	}
	for i, id := range event.RPCIDs(live.Body) {
		if i < len(was) {
			en.rpcIDs[was[i]] = id
		}
	}
}

// AsRecorded returns an event of this run as the recorded run would have had it, with
// recorded values and times, so that a file never mixes two runs.
func (m *Matcher) AsRecorded(e *take.Event) *take.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.asRecorded(e)
}

func (m *Matcher) asRecorded(e *take.Event) *take.Event {
	e = m.withRecordedValues(e)
	if m.table.Clock == nil {
		return e
	}
	if m.oldTimes == nil {
		m.oldTimes = map[string]bool{}
		for _, old := range m.file.Events {
			m.replace(old, everyPart, func(text []byte, _ func(int, int, string)) {
				bind.EachTime(string(text), func(time string) { m.oldTimes[time] = true })
			})
		}
	}
	// An answer has many old times, so there only the present and the program's own are moved.
	fromOutside, sent := false, map[string]bool{}
	wanted := func(part int) bool {
		fromOutside = kinds.IsCall(e.Kind) && part > 0 && e.Parts[part].Name != event.Sent
		return part > 0 || e.Kind != kinds.Inbound && e.Kind != kinds.Program
	}
	return m.replace(e, wanted, func(text []byte, f func(start, end int, with string)) {
		m.table.Clock.ToRecorded(string(text), func(time string, isNow bool) bool {
			sent[time] = sent[time] || !fromOutside
			return !m.oldTimes[time] && (isNow || sent[time])
		}, func(start, end int, moved string) {
			// A matched time is put back exactly, because recorded answers repeat it.
			f(start, end, cmp.Or(m.table.RecordedTime(string(text[start:end])), moved))
		})
	})
}
