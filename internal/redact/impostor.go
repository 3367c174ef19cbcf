package redact

import (
	"maps"
	"slices"

	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/view"
)

// HasImpostor reports whether one of bare, which a replay has in the place of
// recorded's placeholders, cannot be the secret that they stand for. That is so
// when the requests of made, which the replay has made too, hold those
// placeholders under a secret's name, and yet m has never seen the value.
func (m *Masker) HasImpostor(recorded string, bare []string, made []*tape.Event) bool {
	if !slices.ContainsFunc(bare, m.isStranger) {
		return false
	}
	probe := newMasker(nil, m.keep)
	probe.placed = map[string]bool{}
	var store tape.Store
	defer store.Close()
	for _, e := range made {
		if view.IsCall(e.Kind) {
			_, _ = probe.maskPlaces(&tape.Event{Kind: e.Kind, Parts: e.Parts[:1]}, &store) // what cannot be read proves nothing
		}
	}
	wanted := map[string]bool{}
	eachPlaceholder(&tape.Part{Title: recorded}, func(placeholder, _ string, _ int) {
		wanted[placeholder] = probe.placed[placeholder] && !isAnonymous(placeholder)
	})
	return !slices.Contains(slices.Collect(maps.Values(wanted)), false)
}

func (m *Masker) isStranger(value string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range maxLayers + 1 {
		if m.seen[value] || m.seen[unescapeQuery(value)] {
			return false
		}
		value = string(unescape([]byte(value)).text)
	}
	return true
}

func (m *Masker) notePlaced(value string) {
	if m.placed != nil {
		eachPlaceholder(&tape.Part{Title: value}, func(placeholder, _ string, _ int) { m.placed[placeholder] = true })
	}
}
