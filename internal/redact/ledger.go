package redact

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/tree"
	"github.com/retake/retake/internal/view"
)

// A Ledger knows where each placeholder in a recording came from, and so what
// may stand in its place on replay. A secret that the program brought with it
// may be anything: the real one, a dummy or a Named placeholder. One that a
// dependency issued must come back as it was issued.
type Ledger struct {
	mu     sync.Mutex
	unread []*tape.Event
	issued map[string]bool // has every placeholder in the events that have been read
}

// NewLedger returns the ledger of events. It reads only as many as it must.
func NewLedger(events []*tape.Event) *Ledger {
	return &Ledger{unread: events, issued: map[string]bool{}}
}

// origin reports whether a dependency issued the placeholder, and whether the
// recording has it at all.
func (l *Ledger) origin(placeholder string) (issued, recorded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if issued, recorded = l.issued[placeholder]; recorded || len(l.unread) == 0 {
			return issued, recorded
		}
		l.read(l.unread[0])
		l.unread = l.unread[1:]
	}
}

func (l *Ledger) isIssued(placeholder string) bool {
	issued, _ := l.origin(placeholder)
	return issued
}

func (l *Ledger) read(e *tape.Event) {
	// A request that was accepted on replay no longer says which secret it held.
	brought := map[string]bool{inBasic: true}
	for i := range e.Parts {
		fromOutside := view.IsCall(e.Kind) && i > 0 && e.Parts[i].Name != view.Sent
		eachPlaceholder(&e.Parts[i], func(placeholder, name string, _ int) {
			brought[name] = brought[name] || i == 0 && isAnonymous(placeholder)
			if _, seen := l.issued[placeholder]; !seen {
				l.issued[placeholder] = fromOutside && !isAnonymous(placeholder) && !brought[name]
			}
		})
	}
}

// Blank is like the function of that name, but keeps what tells one issued
// secret from another.
func (l *Ledger) Blank(doc tree.Value) tree.Value {
	return blank(doc, func(placeholder string) string {
		if l.isIssued(core(placeholder)) {
			return core(placeholder)
		}
		return mark
	})
}

// IssuesToken reports whether e is an HTTP call whose answer is an access
// token, which a program is likely to cache.
func IssuesToken(e *tape.Event) bool {
	issues := false
	if p := e.Part(view.Response); p != nil && e.Kind == view.HTTP {
		eachPlaceholder(&tape.Part{Body: p.Body}, func(_, name string, _ int) {
			issues = issues || tokenName.MatchString(name)
		})
	}
	return issues
}

var tokenName = regexp.MustCompile(`(?i)^(access|id|session|auth|bearer|client)?_?(token|jwt)_*$`)

// Same reports whether two texts differ only in how their secrets are masked.
// It also returns the secrets that replayed holds in the clear: they are the
// program's own, seen here before any place gave them away.
func (l *Ledger) Same(recorded, replayed string) (same bool, bare []string) {
	if same, bare = fits(recorded, replayed, l.accepts); same {
		return true, bare
	}
	if same, _ = fits(replayed, recorded, l.wasInTheClear); same {
		return true, nil
	}
	if opened := openBase64(recorded); opened != recorded && Contains(opened) {
		if same, bare = fits(opened, openBase64(replayed), l.accepts); same {
			return true, bare
		}
	}
	return false, nil
}

// InGaps returns what replayed has in the places of recorded's placeholders,
// as far as the two texts agree. A message must not show it.
func (l *Ledger) InGaps(recorded, replayed string) []string {
	_, bare := fits(recorded, replayed, func(_, _ string, _ bool) bool { return true })
	return bare
}

// fits lays replayed over recorded, whose placeholders are gaps. accepts
// judges what fills each, and is told whether the gap is a whole value.
func fits(recorded, replayed string, accepts func(placeholder, filler string, whole bool) bool) (bool, []string) {
	if !Contains(recorded) {
		return false, nil
	}
	var bare []string
	gaps := placeholderPattern.FindAllStringIndex(recorded, -1)
	done := 0
	for i, gap := range gaps {
		var ok bool
		if replayed, ok = strings.CutPrefix(replayed, recorded[done:gap[0]]); !ok {
			return false, bare
		}
		done = gap[1]
		following := recorded[done:]
		if i+1 < len(gaps) {
			following = recorded[done:gaps[i+1][0]]
		}
		filler := fillerOf(replayed, following, i+1 == len(gaps))
		whole := strings.HasSuffix(`"`+recorded[max(gap[0]-1, 0):gap[0]], `"`) && (following == "" || following[0] == '"')
		if !accepts(recorded[gap[0]:gap[1]], filler, whole) {
			return false, nil
		}
		if !Contains(filler) {
			bare = append(bare, filler)
		}
		replayed = replayed[len(filler):]
	}
	return len(gaps) > 0 && replayed == recorded[done:], bare
}

// fillerOf returns the start of text, up to where following takes over.
func fillerOf(text, following string, last bool) string {
	if found := placeholderPattern.FindStringIndex(text[:min(len(text), 8<<10)]); found != nil && found[0] == 0 {
		return text[:found[1]]
	}
	if last && strings.HasSuffix(text, following) {
		return text[:len(text)-len(following)]
	}
	filler, _, _ := strings.Cut(text, following)
	return filler
}

func (l *Ledger) accepts(placeholder, filler string, whole bool) bool {
	switch {
	case filler == placeholder:
		return true
	case l.isIssued(core(placeholder)):
		return false
	case !isPlaceholder(filler):
		// Within a text, a secret is one word: more would hide a change.
		return filler != "" && !Contains(filler) && !strings.ContainsAny(filler, "\"\n") && !strings.Contains(filler, `\n`) &&
			(whole || !strings.ContainsAny(filler, " &,;<>"))
	}
	if isAnonymous(filler) || isAnonymous(placeholder) {
		return true
	}
	_, isAnother := l.origin(core(filler))
	return !isAnother || isInPlace(filler) && isInPlace(placeholder)
}

// wasInTheClear reports whether recorded may be the value behind a placeholder
// that a replay passes on: an issued one that was too plain to be hunted.
func (l *Ledger) wasInTheClear(placeholder, recorded string, whole bool) bool {
	if !isInPlace(placeholder) || Contains(recorded) {
		return isPlaceholder(recorded) && l.accepts(recorded, placeholder, whole)
	}
	return l.isIssued(placeholder) && recorded != "" && len(recorded) <= maxInPlace && !strings.ContainsAny(recorded, `"&`)
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{4,}=*`)

// openBase64 decodes each run of base64 in s that holds text.
func openBase64(s string) string {
	return base64Run.ReplaceAllStringFunc(s, func(run string) string {
		standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(run)
		if text, err := base64.RawStdEncoding.DecodeString(standard); err == nil && utf8.Valid(text) && tape.IsText(text) {
			return string(text)
		}
		return run
	})
}
