package rule

import (
	"fmt"
	"regexp"

	"github.com/retake/retake/internal/tree"
)

// Similar lets the selected strings differ while at least threshold of all
// their words are common to both, in order.
func Similar(threshold float64, paths ...string) Rule {
	r := onPaths(similarity(threshold), paths)
	if threshold > 0 && threshold <= 1 {
		return r
	}
	return r.failed(fmt.Errorf("threshold %v must be above 0 and at most 1", threshold))
}

type similarity float64

// unspaced lists scripts in which each character counts as a word.
const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}`

var word = regexp.MustCompile(`[` + unspaced + `]|[^\s\p{Z}` + unspaced + `]+`)

func (similarity) Rank(v tree.Value) (float64, bool) {
	_, ok := v.(string)
	return 0, ok
}

func (s similarity) Close(a, b tree.Value) bool {
	textA, okA := a.(string)
	textB, okB := b.(string)
	if !okA || !okB {
		return false
	}
	x, y := word.FindAllString(textA, -1), word.FindAllString(textB, -1)
	// The epsilon keeps a score that is exactly the threshold from rounding down.
	edits := int((1-float64(s))*float64(len(x)+len(y)) + 1e-9)
	return unshared(x, y) <= edits && withinEdits(x, y, edits)
}

// unshared is a quick lower bound on the edits between x and y.
func unshared(x, y []string) (n int) {
	surplus := make(map[string]int)
	for _, w := range x {
		surplus[w]++
	}
	for _, w := range y {
		surplus[w]--
	}
	for _, count := range surplus {
		n += max(count, -count)
	}
	return n
}

// withinEdits reports whether limit insertions and deletions can turn x into
// y. It is Myers's greedy algorithm, without the trace.
func withinEdits(x, y []string, limit int) bool {
	reach := make([]int, 2*limit+3) // furthest index in x, by diagonal
	mid := limit + 1
	for d := 0; d <= limit; d++ {
		for k := -d; k <= d; k += 2 {
			i := reach[mid+k-1] + 1
			if k == -d || k != d && reach[mid+k-1] < reach[mid+k+1] {
				i = reach[mid+k+1]
			}
			for i < len(x) && i-k < len(y) && x[i] == y[i-k] {
				i++
			}
			if i >= len(x) && i-k >= len(y) {
				return true
			}
			reach[mid+k] = i
		}
	}
	return false
}
