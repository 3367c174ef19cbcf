package inbound

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/retake/retake/internal/bind"
	"github.com/retake/retake/internal/event"
	"github.com/retake/retake/internal/kinds"
	"github.com/retake/retake/internal/placeholder"
	"github.com/retake/retake/internal/redact"
	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/take"
	"github.com/retake/retake/internal/timeline"
	"github.com/retake/retake/internal/tree"
)

// Bounds on the cached calls that are held for a folder.
const (
	maxSharedBytes = 256 << 20
	maxOffered     = 128 // for one request
	maxTokens      = 128
)

// Siblings holds what the replay of one case needs to know of the others. A service
// fetches a token, or fills a cache, for one request and uses it for many, so any
// case may need the cached calls. Once Scan has filled it, it is safe for concurrent use.
type Siblings struct {
	rules     *rule.Set
	paths     []string
	byRequest map[uint64][]sharedCall
	byOutline map[string][]sharedCall
	size      int64
	tokens    []string // the placeholders that answers hold
	setups    []*take.Event
	hasSetup  map[uint64]bool
	kinds     map[string]bool // of all events
	survey    func() survey
}

type sharedCall struct {
	event *take.Event
	at    time.Time
}

// A survey is of every call in the folder, which is read again only if one is needed.
type survey struct {
	requests map[uint64]holders // by digest
	brought  map[uint64]holders // by word, where the service came up with it by itself
}

// holders counts the recordings that have something.
type holders struct {
	count int
	last  int64 // when the last of them began, so that a copied file counts once
}

// with returns h with the recording that began at a time.
func (h holders) with(started time.Time) holders {
	if h.count > 0 && h.last == started.UnixNano() {
		return h
	}
	return holders{h.count + 1, started.UnixNano()}
}

// NewSiblings returns an empty Siblings, which takes the calls that rules call cached.
func NewSiblings(rules []rule.Rule) (*Siblings, error) {
	set, err := rule.NewSet(rules...)
	k := &Siblings{rules: set, byRequest: map[uint64][]sharedCall{}, byOutline: map[string][]sharedCall{}}
	k.hasSetup, k.kinds = map[uint64]bool{}, map[string]bool{}
	k.survey = sync.OnceValue(k.readAll)
	return k, err
}

// IsShareable reports whether a masked call may serve other cases than its own.
func IsShareable(rules *rule.Set, t *take.File, e *take.Event) bool {
	if !kinds.IsCall(e.Kind) || e.Part(event.Response) == nil && e.Part(event.Error) == nil || event.ContextEnd(e) != "" || event.IsPending(e) {
		return false
	}
	if redact.IssuesToken(e) {
		return !handsOn(t, tokensOf(e))
	}
	return rules.CachesAny() && rules.For(event.Target(e, "")).IsCached()
}

func tokensOf(e *take.Event) (issued []string) {
	answer, _ := e.Part(event.Response).Body.Small()
	placeholder.Each(string(answer), func(p, _ string, _ int) { issued = append(issued, strings.Clone(p)) })
	return issued
}

// handsOn reports whether a case gives a token to its client, as a login does.
// That one is the client's, and the service does not keep it.
func handsOn(t *take.File, issued []string) bool {
	e := event.First(t, kinds.Inbound)
	if e == nil {
		return false
	}
	response := string(tree.Marshal(event.Answer(e)))
	return slices.ContainsFunc(issued, func(p string) bool { return strings.Contains(response, p) })
}

func (k *Siblings) add(t *take.File, started time.Time) {
	k.paths = append(k.paths, t.Path)
	for _, e := range t.Events {
		k.kinds[e.Kind] = true
		size, small := sizeOf(e)
		if !small || k.size+size > maxSharedBytes {
			continue
		}
		if e.Kind == kinds.Setup && k.rules.CachesAny() {
			k.addSetup(e, size)
		}
		if !IsShareable(k.rules, t, e) {
			continue
		}
		if redact.IssuesToken(e) {
			k.tokens = append(k.tokens, tokensOf(e)...)
			slices.Sort(k.tokens)
			k.tokens = slices.Compact(k.tokens)
			k.tokens = k.tokens[:min(len(k.tokens), maxTokens)]
		}
		call, request, outline := sharedCall{e, started}, RequestDigest(e), event.Outline(e)
		k.byRequest[request], k.size = append(k.byRequest[request], call), k.size+size
		if len(k.byRequest[request]) == 1 && len(k.byOutline[outline]) < maxOffered {
			k.byOutline[outline] = append(k.byOutline[outline], call)
		}
	}
}

func (k *Siblings) addSetup(e *take.Event, size int64) {
	if key := RequestDigest(e) + maphash.String(seed, event.Statement(e.Request())); !k.hasSetup[key] {
		k.hasSetup[key], k.setups, k.size = true, append(k.setups, e), k.size+size
	}
}

// Setups returns what connections were told, on which a cached call may rely.
func (k *Siblings) Setups() []*take.Event { return k.setups }

// sizeOf also reports whether e outlives its file, which holds large bodies.
func sizeOf(e *take.Event) (size int64, small bool) {
	const head = 1 << 10
	for _, p := range e.Parts {
		if _, ok := p.Body.Small(); !ok {
			return 0, false
		}
		size += head + p.Body.Len()
	}
	return size, true
}

var seed = maphash.MakeSeed()

// RequestDigest is the same, within a process, for masked requests that differ only
// in their secrets, times and ports.
func RequestDigest(e *take.Event) uint64 {
	text := string(tree.AppendCanonical(nil, placeholder.Blank(event.View{}.Request(e))))
	return maphash.String(seed, e.Kind+event.WithoutPorts(bind.WithoutTimes(text)))
}

// Shared returns the cached calls that may be a request, for a case that began at a
// time. What the service had fetched last by then comes first.
func (k *Siblings) Shared(request *take.Event, at time.Time) (events []*take.Event) {
	same := slices.SortedStableFunc(slices.Values(k.byRequest[RequestDigest(request)]), func(a, b sharedCall) int {
		if a.at.After(at) != b.at.After(at) {
			return a.at.Compare(b.at)
		}
		return cmp.Compare(a.at.Sub(at).Abs(), b.at.Sub(at).Abs())
	})
	for _, call := range slices.Concat(same[:min(len(same), maxOffered)], k.byOutline[event.Outline(request)]) {
		events = append(events, call.event)
	}
	return events
}

// Tokens returns the placeholders under which the service may hold a token of another case.
func (k *Siblings) Tokens() []string { return k.tokens }

// Elsewhere reports whether a request is in a recording other than the one that began at a time.
func (k *Siblings) Elsewhere(request *take.Event, at time.Time) bool {
	return k.survey().requests[RequestDigest(request)].with(at).count > 1
}

// isConstant reports whether the service came up with a value for several requests.
func (k *Siblings) isConstant(value string) bool {
	const longWord = 10 // a shorter one may be drawn twice by chance
	words, common := 0, 0
	bind.EachWord(value, func(word string) {
		words++
		if n := k.survey().brought[maphash.String(seed, word)].count; n > 2 || n == 2 && len(word) >= longWord {
			common++
		}
	})
	return words > 0 && common == words
}

func (k *Siblings) readAll() survey {
	s := survey{requests: map[uint64]holders{}, brought: map[uint64]holders{}}
	for _, path := range k.paths {
		t, err := event.Load(path)
		if err != nil {
			continue // its own replay says so
		}
		started, _ := timeline.Started(t) // Scan has checked it
		for _, e := range t.Events {
			if kinds.IsCall(e.Kind) {
				key := RequestDigest(e)
				s.requests[key] = s.requests[key].with(started)
			}
		}
		for word, introduced := range bind.OriginsOf(t.Events) {
			if key := maphash.String(seed, word); !introduced {
				s.brought[key] = s.brought[key].with(started)
			}
		}
		_ = t.Close() // it was only read
	}
	return s
}
