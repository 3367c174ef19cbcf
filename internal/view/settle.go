package view

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/httpmsg"
	"github.com/retake/retake/internal/tape"
)

// Settle turns an event as it was captured into the event that is stored or
// matched, in place. It is called once for each event.
func Settle(e *tape.Event, store *tape.Store) error {
	if e.Kind != HTTP && e.Kind != Inbound {
		return nil
	}
	for i := range e.Parts {
		p := &e.Parts[i]
		if p.Name != "" && p.Name != Response {
			continue
		}
		if p.Attrs.Get(AttrBody) == BodyUnsaved {
			p.Body = tape.Body{}
		}
		if len(p.Body.Breaks) > 0 && !isStream(p) {
			p.Body.Breaks = nil
		}
		if err := httpmsg.SetBody(p, p.Body, store); err != nil {
			return err
		}
	}
	return nil
}

// isStream reports whether the reads of a body mean something. Those of a
// large download or of one JSON document are accidents of the network.
func isStream(p *tape.Part) bool {
	if media := MediaType(p); media == "text/event-stream" || strings.HasSuffix(media, "ndjson") {
		return true
	}
	data, small := p.Body.Small()
	return small && (!startsWith(data, "{[") || !jsontext.Value(data).IsValid())
}
