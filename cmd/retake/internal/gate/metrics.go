package gate

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/verdict"
)

const matchPct = "requests.result-match-pct"

// measure fills in the metrics and the rules of v.
func (j *judge) measure(v *verdict.Verdict) {
	var m verdict.Metrics
	v.Rules = map[string]int{}
	if v.Load != nil {
		m.Latency = v.Load.Latency()
		m.Requests.Succeeded, m.Requests.Failed = v.Load.Answered(), v.Load.Unanswered
	}
	var latencies []float64
	matched := 0
	for i := range v.Cases {
		c := &v.Cases[i].Case
		for _, name := range slices.Compact(slices.Sorted(slices.Values(c.Rules))) {
			v.Rules[name]++
		}
		switch {
		case !ran(c):
		case has(c.Findings, verdict.NoResponse):
			m.Requests.Failed++
		default:
			m.Requests.Succeeded++
			latencies = append(latencies, c.LatencyMS)
			if len(j.counted(c)) == 0 {
				matched++
			}
		}
	}
	m.Requests.Total = m.Requests.Succeeded + m.Requests.Failed
	if v.DurationMS > 0 {
		m.Requests.PerSecond = float64(m.Requests.Total) / v.DurationMS * 1000
	}
	if v.Load == nil && m.Requests.Total > 0 {
		m.Latency = verdict.LatencyOf(latencies)
		m.Requests.MatchPct = new(100 * float64(matched) / float64(m.Requests.Total))
	}
	v.Metrics = m
}

type metric struct {
	name  string
	value *float64 // nil if the run gives it no value
}

// named lists the metrics by the names that --fail-if takes.
func named(m verdict.Metrics) []metric {
	var l verdict.Latency
	all := []metric{
		{"latency.avg", &l.Avg}, {"latency.min", &l.Min}, {"latency.max", &l.Max}, {"latency.p50", &l.P50},
		{"latency.p75", &l.P75}, {"latency.p90", &l.P90}, {"latency.p95", &l.P95}, {"latency.p99", &l.P99},
	}
	if m.Latency != nil {
		l = *m.Latency
	} else {
		for i := range all {
			all[i].value = nil
		}
	}
	r := m.Requests
	return append(all, metric{"requests.total", new(float64(r.Total))}, metric{"requests.succeeded", new(float64(r.Succeeded))},
		metric{"requests.failed", new(float64(r.Failed))}, metric{"requests.per-second", &r.PerSecond}, metric{matchPct, r.MatchPct})
}

// A condition is one --fail-if.
type condition struct {
	metric, operator string
	limit            float64
}

var conditionSyntax = regexp.MustCompile(`^\s*([^\s=!<>]+)\s*(==|!=|<=|>=|<|>)\s*([^\s=!<>]+)\s*$`)

func parseCondition(text string) (condition, error) {
	m := conditionSyntax.FindStringSubmatch(text)
	if m == nil {
		return condition{}, fmt.Errorf("--fail-if %q: want a metric, one of == != < <= > >= and a number, in quotes: 'latency.p99 > 500'", text)
	}
	var names []string
	for _, known := range named(verdict.Metrics{}) {
		names = append(names, known.name)
	}
	if !slices.Contains(names, m[1]) {
		return condition{}, fmt.Errorf("--fail-if %q: unknown metric %q; the metrics are %s", text, m[1], strings.Join(names, ", "))
	}
	limit, err := strconv.ParseFloat(m[3], 64)
	if err != nil || math.IsNaN(limit) || math.IsInf(limit, 0) {
		return condition{}, fmt.Errorf("--fail-if %q: %q is not a number; write no unit (latency is in milliseconds)", text, m[3])
	}
	return condition{m[1], m[2], limit}, nil
}

// check returns a reason if the condition holds or cannot be tested.
func (c condition) check(m verdict.Metrics) []verdict.Reason {
	all := named(m)
	value := all[slices.IndexFunc(all, func(m metric) bool { return m.name == c.metric })].value
	flag := fmt.Sprintf("--fail-if '%s %s %v'", c.metric, c.operator, c.limit)
	switch {
	case value == nil:
		return []verdict.Reason{{Code: verdict.ExitFail, Summary: flag + " cannot be tested: nothing answered"}}
	case c.holds(*value):
		return []verdict.Reason{{Code: verdict.ExitFail, Summary: fmt.Sprintf("%s holds: %s is %.7g", flag, c.metric, *value),
			Next: "Bring the figure within the limit, or change the limit."}}
	}
	return nil
}

func (c condition) holds(value float64) bool {
	switch c.operator {
	case "==":
		return value == c.limit
	case "!=":
		return value != c.limit
	case "<":
		return value < c.limit
	case "<=":
		return value <= c.limit
	case ">":
		return value > c.limit
	}
	return value >= c.limit
}
