package inbound

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/retake/retake/internal/placeholder"
	"github.com/retake/retake/internal/verdict"
)

// A Hint is what to tell the user if the response is not the recorded one.
type Hint struct {
	IfRefused string // for a status that has become 401 or 403
	Always    string // for any changed status, or another refusal
}

// Explain adds to the result of a case what its session could not know. The
// request is the one sent, and may be nil.
func Explain(result *verdict.Case, c Case, sent *Request, status int) {
	result.Operation, result.Outcome = c.Operation, &verdict.Outcome{Recorded: c.Status, Replayed: status}
	verdict.SortFindings(result.Findings)
	if sent == nil {
		return
	}
	for i, f := range result.Findings {
		if header := sent.maskedSource(f); header != "" {
			const advice = "If the service reads the case's %s header, which is masked, add to the rules in retake.yaml:\n  - %s\n%s"
			result.Findings[i].Next = fmt.Sprintf(advice, header, setRule(header), f.Next)
		}
	}
	first := slices.IndexFunc(result.Findings, func(f verdict.Finding) bool { return f.Kind == verdict.ChangedStatus || f.Kind == verdict.ChangedBody })
	if first < 0 {
		return
	}
	f, refused := &result.Findings[first], status == http.StatusUnauthorized || status == http.StatusForbidden
	if refused && f.Kind == verdict.ChangedStatus {
		f.Next = cmp.Or(sent.Hint.IfRefused, sent.credentialHint(), f.Next)
	}
	if refused || f.Kind == verdict.ChangedStatus {
		f.Next = strings.TrimSpace(sent.Hint.Always + "\n" + f.Next)
	}
}

// credentialHint says how to replace a masked header, if r has one.
func (r *Request) credentialHint() string {
	const advice = "The case's %s header is masked. To send one that the service accepts, add to the rules in retake.yaml:\n  - %s"
	if r.IsSigned() {
		return ""
	}
	for _, f := range r.part.Header {
		if slices.ContainsFunc(placeholder.Pattern.FindAllString(f.Value, -1), func(p string) bool { return strings.HasPrefix(p, "eyJ") }) {
			return fmt.Sprintf(advice, f.Name, "{sign_jwt: {env: NAME}}\nFor a private key, write key_file in the place of env.")
		}
	}
	for _, f := range r.part.Header {
		if placeholder.In(f.Value) {
			return fmt.Sprintf(advice, f.Name, setRule(f.Name))
		}
	}
	return ""
}

// maskedSource returns the header of r whose secret a call held when it was recorded,
// in a place that now has another value. The service could make nothing of the placeholder.
func (r *Request) maskedSource(f verdict.Finding) string {
	if f.Kind != verdict.ChangedRequest {
		return ""
	}
	for _, d := range f.Differences {
		if d.Replayed == "" || placeholder.In(d.Replayed) {
			continue
		}
		secrets := placeholder.Pattern.FindAllString(d.Recorded, -1)
		for _, h := range r.part.Header {
			if slices.ContainsFunc(placeholder.Pattern.FindAllString(h.Value, -1), func(p string) bool { return slices.Contains(secrets, p) }) {
				return h.Name
			}
		}
	}
	return ""
}

func setRule(header string) string {
	return `{set: {path: '$.request.header["` + header + `"]', env: NAME}}`
}
