package gate

import (
	"fmt"

	"github.com/retake/retake/internal/verdict"
)

// toFix reports whether --verify-fix expects c, a recorded error, to succeed.
func (j *judge) toFix(c *verdict.Case) bool {
	return j.verifyFix && c.Outcome != nil && isError(c.Outcome, c.Outcome.Recorded) &&
		(j.expected.MatchString(c.ID) || c.Operation != "" && j.expected.MatchString(c.Operation))
}

func isError(o *verdict.Outcome, code int) bool {
	if o.Program {
		return code != 0
	}
	return code >= 400
}

// fixStatus judges a recorded error. A fix changes the response and may change
// or drop calls, but a success that swallowed an unanswered call proves nothing.
func fixStatus(c *verdict.Case) (verdict.Status, string) {
	o, what := c.Outcome, "status"
	if o.Program {
		what = "exit code"
	}
	change := fmt.Sprintf("%s %d is now %d", what, o.Recorded, o.Replayed)
	switch {
	case !ran(c) || has(c.Findings, verdict.NoResponse) || !o.Program && o.Replayed < 100:
		return verdict.NotFixed, "there was no response"
	case o.Replayed == o.Recorded:
		return verdict.NotFixed, fmt.Sprintf("still fails with %s %d", what, o.Recorded)
	case isError(o, o.Replayed):
		return verdict.NotFixed, change + ", which is still an error"
	case has(c.Findings, verdict.NotRecorded, verdict.UsedUp):
		return verdict.NotFixed, change + ", but it made a call that the recording cannot answer"
	case has(c.Findings, verdict.Problem, verdict.TestFailed):
		return verdict.NotFixed, change + ", but the run itself failed"
	}
	return verdict.Fixed, change
}
