package verdict

import (
	"maps"
	"math"
	"slices"
)

// Bucket i of a Histogram holds latencies up to smallestMS * growth^i. Both
// numbers are part of the file format.
const (
	smallestMS = 0.001
	growth     = 1.01
)

// A Histogram holds any number of latencies in bounded memory. Its percentiles
// are at most 1% too high; the other figures are exact. The zero value is empty.
type Histogram struct {
	Unanswered int         `json:"unanswered"`
	SumMS      float64     `json:"sum_ms"`
	MinMS      float64     `json:"min_ms"`
	MaxMS      float64     `json:"max_ms"`
	Buckets    map[int]int `json:"buckets"`
}

// Add counts one answered request.
func (h *Histogram) Add(ms float64) {
	h.widen(ms, ms)
	h.SumMS += ms
	h.Buckets[int(math.Ceil(math.Log(max(ms, smallestMS)/smallestMS)/math.Log(growth)))]++
}

// Merge adds the samples of other to h.
func (h *Histogram) Merge(other *Histogram) {
	h.Unanswered += other.Unanswered
	h.SumMS += other.SumMS
	for i, n := range other.Buckets {
		h.widen(other.MinMS, other.MaxMS)
		h.Buckets[i] += n
	}
}

func (h *Histogram) widen(low, high float64) {
	if len(h.Buckets) == 0 {
		h.Buckets, h.MinMS, h.MaxMS = map[int]int{}, low, high
	}
	h.MinMS, h.MaxMS = min(h.MinMS, low), max(h.MaxMS, high)
}

// Answered returns the number of latencies held.
func (h *Histogram) Answered() int {
	total := 0
	for _, n := range h.Buckets {
		total += n
	}
	return total
}

// All yields each bucket's highest latency and its count, fastest first.
func (h *Histogram) All(yield func(ms float64, n int) bool) {
	for _, i := range slices.Sorted(maps.Keys(h.Buckets)) {
		if !yield(min(smallestMS*math.Pow(growth, float64(i)), h.MaxMS), h.Buckets[i]) {
			return
		}
	}
}

// Latency sums up the histogram. It returns nil if nothing answered.
func (h *Histogram) Latency() *Latency {
	return summarize(h.Answered(), h.SumMS, h.MinMS, h.MaxMS, func(rank int) float64 {
		for ms, n := range h.All {
			if rank -= n; rank <= 0 {
				return ms
			}
		}
		return h.MaxMS
	})
}

// LatencyOf sums up latencies exactly. It returns nil if there are none.
func LatencyOf(ms []float64) *Latency {
	if len(ms) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(ms))
	sum := 0.0
	for _, x := range sorted {
		sum += x
	}
	return summarize(len(ms), sum, sorted[0], sorted[len(ms)-1], func(rank int) float64 { return sorted[rank-1] })
}

// summarize takes nearest-rank percentiles; ranks count from 1.
func summarize(n int, sum, low, high float64, at func(rank int) float64) *Latency {
	if n <= 0 {
		return nil
	}
	p := func(percent int) float64 { return at((n*percent + 99) / 100) }
	return &Latency{Avg: sum / float64(n), Min: low, Max: high, P50: p(50), P75: p(75), P90: p(90), P95: p(95), P99: p(99)}
}
