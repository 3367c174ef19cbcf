package rule_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retake/retake/compare"
	"github.com/retake/retake/internal/rule"
	"github.com/retake/retake/internal/tree"
)

var order = rule.Target{Kind: "http", Method: "POST", URL: "https://shop.test/orders", Test: "TestOrder/new"}

func newSet(t *testing.T, rules ...rule.Rule) *rule.Set {
	s, err := rule.NewSet(rules...)
	require.NoError(t, err)
	return s
}

func TestEveryPartOfAScopeMustHold(t *testing.T) {
	base := rule.Ignore("$.a").ForKind("http").ForMethod("post").ForURL("/orders$")
	for _, c := range []struct {
		rule rule.Rule
		in   bool
	}{
		{base, true},
		{base.ForTest("^TestOrder/"), true},
		{base.ForTest("^TestCart"), false},
		{base.ForMethod("GET"), false},
		{base.ForURL("/carts"), false},
		{base.ForKind("sql"), false},
	} {
		s := newSet(t, c.rule)
		assert.False(t, s.Empty())
		assert.Equal(t, !c.in, s.For(order).Empty())
	}
	assert.True(t, newSet(t, rule.Rule{}).Empty())
}

func TestEachSetTracksItsOwnRules(t *testing.T) {
	rules := []rule.Rule{rule.Ignore("$.a").Named("used").ForMethod("POST"), rule.Ignore("$.z").Named("idle"), rule.Ignore("$.a")}
	compared, normalized, untouched := newSet(t, rules...), newSet(t, rules...), newSet(t, rules...)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			scoped := compare.Rule(compared.For(order).Rules()[0])
			found, err := compare.JSON([]byte(`{"a":1}`), []byte(`{}`), scoped)
			assert.NoError(t, err)
			assert.Empty(t, found)
			normalized.For(order).Normalize(map[string]any{"a": nil})
		})
	}
	wg.Wait()
	assert.Equal(t, []string{"used"}, compared.Applied())
	assert.Equal(t, []string{"used"}, normalized.Applied())
	assert.Empty(t, untouched.Applied())
}

func TestNormalizeKeepsWhatNoRuleRelaxes(t *testing.T) {
	s := newSet(t, rule.Ignore("$.ts", "$.list[0]"), rule.Unordered("$.in"), rule.Decode("json", "$.in"),
		rule.Tolerance(1, "$.n", "$.word"), rule.Replace("v1", "v2", "$.path"))
	doc, err := tree.Parse([]byte(`{"ts":1,"list":[3,2,1],"in":"[2,1]","n":5,"word":"five","path":"/v1"}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"list":[2,1],"in":[1,2],"n":"*","word":"five","path":"/v2"}`, string(tree.Marshal(s.Normalize(doc))))
}

func TestDependencyRules(t *testing.T) {
	s := newSet(t, rule.IgnoreDependency("sql").Named("db"), rule.Passthrough(".*").Named("live"))
	assert.False(t, s.For(order).IgnoresKind())
	assert.False(t, s.For(rule.Target{Kind: "clock"}).PassesThrough())
	assert.False(t, s.PassesThrough())
	assert.Empty(t, s.Applied())
	assert.True(t, s.For(rule.Target{Kind: "sql"}).IgnoresKind())
	assert.True(t, s.For(order).PassesThrough())
	assert.Equal(t, []string{"db", "live"}, s.Applied())
	assert.Empty(t, s.For(order).Rules())
}

func TestAssignmentsReadTheEnvironmentEachTime(t *testing.T) {
	s := newSet(t, rule.Assign("$.request.query.v", "2"), rule.AssignEnv("$.request.header.Authorization", "RULE_TEST_TOKEN"))
	t.Setenv("RULE_TEST_TOKEN", "")
	_, err := s.Assignments()
	require.ErrorContains(t, err, "RULE_TEST_TOKEN is not set")
	t.Setenv("RULE_TEST_TOKEN", "Bearer x")
	list, err := s.Assignments()
	require.NoError(t, err)
	require.Len(t, list, 2)
	assert.Equal(t, "$.request.query.v", list[0].Path.String())
	assert.Equal(t, "Bearer x", list[1].Value)

	_, err = rule.NewSet(rule.Assign("$.response.status", "200"))
	require.ErrorContains(t, err, "below $.request")
}
