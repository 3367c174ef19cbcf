package gate

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/internal/policy"
	"github.com/retake/retake/internal/verdict"
)

type cases = []verdict.Case

func parse(t *testing.T, args ...string) *Flags {
	var f Flags
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.Register(fs)
	f.RegisterShard(fs)
	require.NoError(t, fs.Parse(args))
	return &f
}

func replay(t *testing.T, all cases, args ...string) *verdict.Verdict {
	run, err := parse(t, args...).Start(verdict.FromReplay, all)
	require.NoError(t, err)
	var wg sync.WaitGroup
	for _, c := range all {
		if run.InShard(c.ID) {
			wg.Go(func() { run.Add(c) })
		}
	}
	wg.Wait()
	return finish(t, run)
}

func finish(t *testing.T, run *Run) *verdict.Verdict {
	v, err := run.Finish()
	require.NoError(t, err)
	return v
}

func answer(id string, recorded, replayed int, findings ...verdict.Finding) verdict.Case {
	if recorded != replayed {
		findings = append(findings, verdict.Finding{Kind: verdict.ChangedStatus, Summary: fmt.Sprintf("recorded %d, replayed %d", recorded, replayed)})
	}
	return verdict.Case{ID: id, Operation: "GET /" + id, Digest: "d-" + id, Outcome: &verdict.Outcome{Recorded: recorded, Replayed: replayed}, Findings: findings}
}

// changed takes paths and replayed values in turn.
func changed(pairs ...string) verdict.Finding {
	f := verdict.Finding{Kind: verdict.ChangedBody, Subject: "GET /a", Summary: fmt.Sprint(len(pairs)/2, " fields changed")}
	for pair := range slices.Chunk(pairs, 2) {
		f.Differences = append(f.Differences, verdict.Difference{Path: pair[0], Replayed: pair[1]})
	}
	return f
}

func of(kind verdict.Kind, summary string) verdict.Finding {
	return verdict.Finding{Kind: kind, Summary: summary}
}

func TestRefusedBeforeAnythingIsSent(t *testing.T) {
	other := t.TempDir()
	replay(t, cases{answer("elsewhere", 200, 200), {ID: "a", Digest: "re-recorded"}}, "--out", other)
	for want, args := range map[string][]string{
		"cannot be combined":        {"--verify-fix", "--fail-on-new-mismatch", "--baseline", other},
		"add that flag":             {"--expect", "a"},
		"--expect: error parsing":   {"--verify-fix", "--expect", "("},
		"selects no recorded error": {"--verify-fix", "--expect", "^a$"},
		"needs --baseline":          {"--fail-on-new-mismatch"},
		"--baseline needs":          {"--baseline", other},
		"is of other recordings":    {"--baseline", other, "--fail-on-new-mismatch"},
		"no verdict":                {"--baseline", t.TempDir(), "--fail-on-new-mismatch"},
		"would overwrite":           {"--baseline", other, "--fail-on-new-mismatch", "--out", other},
		"unknown metric":            {"--fail-if", "latency.p98 > 1"},
		"write no unit":             {"--fail-if", "latency.p99 > 500ms"},
		`"NaN" is not a number`:     {"--fail-if", "latency.p99 > NaN"},
		"in quotes":                 {"--fail-if", "latency.p99"},
		`"0/2": want i/n`:           {"--shard", "0/2"},
		`"3/2": want i/n`:           {"--shard", "3/2"},
	} {
		_, err := parse(t, args...).Start(verdict.FromReplay, cases{answer("a", 200, 0), answer("b", 500, 0)})
		assert.ErrorContains(t, err, want)
	}
	_, err := parse(t).Start(verdict.FromReplay, nil)
	assert.ErrorContains(t, err, "no cases are selected")
}

func TestBaseline(t *testing.T) {
	price := changed("$.price", "11", "$.tax", "2")
	miss := verdict.Finding{Kind: verdict.NotRecorded, File: "/ci/a.take", Line: 4, Summary: "GET http://127.0.0.1:4001/x is not in /ci/a.take:4"}
	moved := verdict.Finding{Kind: verdict.NotRecorded, Line: 9, Repeats: 2, Summary: `GET http://127.0.0.1:5002/x is not in C:\src\a.take:9`}
	asserted := verdict.Finding{Kind: verdict.TestFailed, Subject: "assert.True(t, paid)", Detail: "Should be true"}
	another := verdict.Finding{Kind: verdict.TestFailed, Subject: "assert.True(t, sent)", Detail: "Should be true"}
	unused, silent, problem := of(verdict.Unused, "GET /y"), of(verdict.TestFailed, "failed"), of(verdict.Problem, "cut file")
	retyped := price
	retyped.Kind = verdict.ChangedRequest
	dir, ok := t.TempDir(), answer("ok", 200, 200)
	replay(t, cases{ok, answer("a", 200, 200, price, miss, asserted, unused, silent, problem)}, "--out", dir)

	for name, test := range map[string]struct {
		c    verdict.Case
		code int
	}{
		"the same":             {answer("a", 200, 200, price, miss, asserted, unused), 0},
		"on another machine":   {answer("a", 200, 200, moved), 0},
		"partly mended":        {answer("a", 200, 200, changed("$.tax", "2")), 0},
		"another value":        {answer("a", 200, 200, changed("$.price", "12")), 3},
		"another path beside":  {answer("a", 200, 200, changed("$.price", "11", "$.total", "11")), 3},
		"another kind":         {answer("a", 200, 200, retyped), 3},
		"another finding":      {answer("a", 200, 500, price), 3},
		"another assertion":    {answer("a", 200, 200, another), 3},
		"once more":            {answer("a", 200, 200, unused, unused), 3},
		"another case":         {answer("b", 200, 200, price), 3},
		"another recording":    {verdict.Case{ID: "a", Digest: "new", Findings: []verdict.Finding{price}}, 3},
		"with no message":      {answer("a", 200, 200, silent), 3},
		"a problem of the run": {answer("a", 200, 200, problem), 3},
	} {
		test.c.LatencyMS = 99
		assert.Equal(t, test.code, replay(t, cases{ok, test.c}, "--baseline", dir, "--fail-on-new-mismatch").Gate.ExitCode, name)
	}
}

func TestVerifyFix(t *testing.T) {
	fixed, regressed := answer("bug", 500, 200, changed("$.error", "")), answer("other", 200, 200, changed("$.price", "1"))
	program := func(recorded, replayed int) verdict.Case {
		c := answer("run", recorded, replayed)
		c.Outcome.Program = true
		return c
	}
	dir := t.TempDir()
	replay(t, cases{answer("bug", 500, 500), regressed}, "--out", dir)
	for name, test := range map[string]struct {
		cases cases
		args  []string
		code  int
	}{
		"confirmed":            {cases{fixed, answer("other", 200, 200)}, nil, 0},
		"still failing":        {cases{answer("bug", 500, 500)}, nil, 2},
		"another error":        {cases{answer("bug", 500, 404)}, nil, 2},
		"one of two":           {cases{fixed, answer("gone", 404, 404)}, nil, 2},
		"the one expected":     {cases{fixed, answer("gone", 404, 404)}, []string{"--expect", "GET /bug"}, 0},
		"no response":          {cases{fixed, answer("down", 500, 0, of(verdict.NoResponse, "refused"))}, nil, 2},
		"a swallowed miss":     {cases{answer("bug", 500, 200, of(verdict.NotRecorded, "GET /x"))}, nil, 2},
		"collateral":           {cases{fixed, regressed}, nil, 3},
		"collateral wins":      {cases{answer("bug", 500, 500), regressed}, nil, 3},
		"known collateral":     {cases{fixed, regressed}, []string{"--baseline", dir}, 0},
		"unexpected success":   {cases{fixed, answer("denied", 401, 200)}, []string{"--expect", "bug"}, 3},
		"program":              {cases{program(1, 0)}, nil, 0},
		"program, other error": {cases{program(1, 2)}, nil, 2},
		"no outcome after all": {cases{{ID: "test"}}, []string{"--report-only"}, 4},
	} {
		assert.Equal(t, test.code, replay(t, test.cases, append(test.args, "--verify-fix")...).Gate.ExitCode, name)
	}
}

func TestRequirements(t *testing.T) {
	all := cases{answer("a", 200, 200), answer("b", 200, 200), answer("c", 200, 200), answer("d", 200, 200, changed("$.x", "1"))}
	for i := range all {
		all[i].LatencyMS = float64(10 * (i + 1))
	}
	all[0].Rules = []string{"dates"}
	for flag, code := range map[string]int{
		"--fail-if=latency.p50 > 20": 0, "--fail-if=latency.p50>=20": 1, "--fail-if=latency.avg != 25": 0,
		"--fail-if=latency.p99 == 40": 1, "--fail-if=latency.min < 10": 0, "--fail-if=requests.total <= 4": 1,
		"--fail-if=requests.failed > 0": 0, "--fail-if=requests.result-match-pct < 100": 0,
		"--require-rule=dates": 0, "--require-rule=ids": 1, "--ignore-body-changes=false": 1,
	} {
		assert.Equal(t, code, replay(t, all, "--ignore-body-changes", flag).Gate.ExitCode, flag)
	}
	for _, c := range (cases{answer("a", 200, 500), answer("a", 200, 200, of(verdict.Unused, "GET /x"))}) {
		assert.Equal(t, 1, replay(t, cases{c}, "--ignore-body-changes").Gate.ExitCode)
	}
	v := replay(t, append(all, answer("e", 200, 0, of(verdict.NoResponse, "refused"))))
	assert.Equal(t, 1, v.Metrics.Requests.Failed)
	assert.Equal(t, new(60.0), v.Metrics.Requests.MatchPct)
	assert.Equal(t, 10.0, v.Metrics.Latency.Min)
}

func TestUnfinishedRunsNeverPass(t *testing.T) {
	for want, finishing := range map[string]func(*Run){
		"no result for 1 selected case: b": func(r *Run) { r.Add(answer("a", 200, 200)) },
		"interrupted":                      func(r *Run) { r.Add(answer("a", 200, 200)); r.Interrupt() },
		"none of the 2 requests": func(r *Run) {
			r.Add(answer("a", 200, 0, of(verdict.NoResponse, "refused")))
			r.Add(answer("b", 200, 0, of(verdict.NoResponse, "refused")))
		},
	} {
		dir := t.TempDir()
		run, err := parse(t, "--report-only", "--out", dir).Start(verdict.FromReplay, cases{{ID: "a"}, {ID: "b"}})
		require.NoError(t, err)
		finishing(run)
		assert.Equal(t, 4, finish(t, run).Gate.ExitCode, want)
		again, err := parse(t).Judge([]string{dir})
		require.NoError(t, err)
		assert.Equal(t, 4, again.Gate.ExitCode, want)
		assert.Contains(t, again.Gate.Reasons[0].Summary, want)
	}
}

func TestShards(t *testing.T) {
	var all cases
	for i := range 30 {
		c := answer(fmt.Sprint(i), 200, 200)
		c.Operation, c.Exchanges = "GET /x", []verdict.Exchange{{Subject: c.ID, Replayed: json.RawMessage(`1`)}}
		all = append(all, c)
	}
	dirs, total := []string{t.TempDir(), t.TempDir(), t.TempDir()}, 0
	for i, dir := range dirs {
		v := replay(t, all, "--shard", fmt.Sprintf("%d/3", i+1), "--out", dir)
		assert.Empty(t, v.Cases[0].Exchanges, "exchanges are not held in memory")
		total += len(v.Cases)
	}
	assert.Equal(t, 30, total)

	merged := t.TempDir()
	_, err := parse(t, "--out", merged).Judge(dirs)
	require.NoError(t, err)
	v, err := verdict.Load(merged)
	require.NoError(t, err)
	assert.Equal(t, verdict.Pass, v.Result)
	assert.Equal(t, []verdict.PlanItem{{Operation: "GET /x", Cases: 30}}, v.Plan.Items)
	exchanges, err := v.Cases[0].LoadExchanges()
	require.NoError(t, err)
	assert.Equal(t, all[0].Exchanges, exchanges)

	older := t.TempDir()
	replay(t, all[1:], "--shard", "3/3", "--out", older)
	for _, third := range [][]string{nil, {older}, {filepath.Join(older, "never-uploaded")}} {
		v, err := parse(t).Judge(slices.Concat(dirs[:2], third))
		require.NoError(t, err)
		assert.Equal(t, 4, v.Gate.ExitCode)
		assert.Contains(t, fmt.Sprint(v.Gate.Reasons), "missing shard 3/3")
	}
	for _, shard := range []string{"1/2", "2/2"} { // one of them is empty
		assert.Equal(t, 0, replay(t, all[:1], "--shard", shard, "--fail-if", "latency.max > 1").Gate.ExitCode)
	}
}

func TestAPassInOneFolderHidesNoFailureInAnother(t *testing.T) {
	good, bad := t.TempDir(), t.TempDir()
	replay(t, cases{answer("a", 200, 200)}, "--out", good)
	replay(t, cases{answer("a", 200, 200, changed("$.x", "1"))}, "--out", bad, "--report-only")
	for _, dirs := range [][]string{{good, bad}, {bad, good}} {
		v, err := parse(t).Judge(dirs)
		require.NoError(t, err)
		assert.Equal(t, 1, v.Gate.ExitCode)
	}
}

func TestLoadTest(t *testing.T) {
	for _, flag := range []string{"--verify-fix", "--fail-on-new-mismatch", "--baseline=x", "--require-rule=x",
		"--ignore-body-changes", "--fail-if=requests.result-match-pct<100"} {
		_, err := parse(t, flag).Start(verdict.FromLoadTest, cases{{ID: "a"}})
		assert.ErrorContains(t, err, "a load test compares no responses", flag)
	}
	dirs := []string{t.TempDir(), t.TempDir()}
	for i, dir := range dirs {
		run, err := parse(t, "--out", dir, "--fail-if", "latency.p99 > 1500").Start(verdict.FromLoadTest, cases{{ID: "a"}})
		require.NoError(t, err)
		for ms := range 1000 {
			run.Answered(time.Duration(1000*i+ms+1) * time.Millisecond)
		}
		run.Unanswered()
		assert.Equal(t, i, finish(t, run).Gate.ExitCode)
	}
	v, err := parse(t, "--fail-if", "requests.failed == 2").Judge(dirs)
	require.NoError(t, err)
	assert.Equal(t, 1, v.Gate.ExitCode)
	assert.InEpsilon(t, 1980, v.Metrics.Latency.P99, 0.01)
}

func TestQuarantine(t *testing.T) {
	lastDay := time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	entry := policy.Quarantine{Test: "TestHook", Owner: "payments", Until: lastDay, Failure: regexp.MustCompile(`\.sentAt`)}
	for name, test := range map[string]struct {
		test    string
		finding verdict.Finding
		after   time.Duration
		want    verdict.Status
	}{
		"on its last day":      {"TestHook", changed("$.sentAt", "1"), 24*time.Hour - 1, verdict.Quarantined},
		"the day after":        {"TestHook", changed("$.sentAt", "1"), 24 * time.Hour, verdict.Failed},
		"a subtest":            {"TestHook/eu", changed("$.sentAt", "1"), 0, verdict.Quarantined},
		"a longer name":        {"TestHooks", changed("$.sentAt", "1"), 0, verdict.Failed},
		"another field beside": {"TestHook", changed("$.sentAt", "1", "$.price", "2"), 0, verdict.Failed},
	} {
		j := judge{Flags: new(Flags), now: lastDay.Add(test.after), policy: &policy.Policy{Gate: policy.Gate{Quarantine: []policy.Quarantine{entry}}}}
		status, _ := j.status(&verdict.Case{Test: test.test, Findings: []verdict.Finding{test.finding}})
		assert.Equal(t, test.want, status, name)
	}
}
