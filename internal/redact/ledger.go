package redact

import (
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/view"
)

// A Ledger knows where each placeholder in a recording came from, and so what
// may stand in its place on replay. A secret that the program brought with it
// may be anything: the real one, a dummy or a Named placeholder. One that a
// dependency issued must come back as it was issued.
type Ledger struct {
	issued func() map[string]bool // has every placeholder in the recording
}

// NewLedger returns the ledger of events. It reads them only if asked.
func NewLedger(events []*tape.Event) *Ledger {
	return &Ledger{sync.OnceValue(func() map[string]bool {
		issued := map[string]bool{}
		for _, e := range events {
			for i := range e.Parts {
				fromOutside := view.IsCall(e.Kind) && i > 0 && e.Parts[i].Name != view.Sent
				eachPlaceholder(&e.Parts[i], func(placeholder, _ string, _ int) {
					if _, seen := issued[placeholder]; !seen {
						issued[placeholder] = fromOutside && !isAnonymous(placeholder)
					}
				})
			}
		}
		return issued
	})}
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
	if same, bare = l.fits(recorded, replayed, false); same {
		return true, bare
	}
	if opened := openBase64(recorded); opened != recorded && Contains(opened) {
		return l.fits(opened, openBase64(replayed), false)
	}
	return false, nil
}

// InGaps returns what replayed has in the places of recorded's placeholders,
// as far as the two texts agree. A message must not show it.
func (l *Ledger) InGaps(recorded, replayed string) []string {
	_, bare := l.fits(recorded, replayed, true)
	return bare
}

// fits lays replayed over recorded, whose placeholders are gaps.
func (l *Ledger) fits(recorded, replayed string, anyGap bool) (bool, []string) {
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
		if !anyGap && !l.accepts(recorded[gap[0]:gap[1]], filler) {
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

func (l *Ledger) accepts(placeholder, filler string) bool {
	if filler == placeholder {
		return true
	}
	issued := l.issued()
	if issued[placeholder[strings.Index(placeholder, mark):]] {
		return false
	}
	if !isPlaceholder(filler) {
		return filler != "" && !Contains(filler) && !strings.ContainsAny(filler, "\"\n") && !strings.Contains(filler, `\n`)
	}
	_, isAnother := issued[filler[strings.Index(filler, mark):]]
	return !isAnother || isAnonymous(filler) || isAnonymous(placeholder)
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
