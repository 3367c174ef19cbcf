package bench

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

// A contender does the whole workload once.
type contender struct {
	name string
	do   func()
}

// race runs the contenders in turn, once in each round, and reports the median
// of each one's time over the first's, and its allocations and bytes per call.
func race(b *testing.B, calls int, contenders ...contender) {
	type sample struct{ nanoseconds, ratio, allocations, bytes []float64 }
	samples := make([]sample, len(contenders))
	for b.Loop() {
		var floor float64
		for i, c := range contenders {
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			start := time.Now()
			c.do()
			took := float64(time.Since(start))
			runtime.ReadMemStats(&after)
			if i == 0 {
				floor = took
			}
			s := &samples[i]
			s.nanoseconds, s.ratio = append(s.nanoseconds, took), append(s.ratio, took/floor)
			s.allocations, s.bytes = append(s.allocations, float64(after.Mallocs-before.Mallocs)), append(s.bytes, float64(after.TotalAlloc-before.TotalAlloc))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		if i > 0 {
			b.ReportMetric(median(samples[i].ratio), c.name+"-x-"+contenders[0].name)
		}
		b.ReportMetric(median(samples[i].nanoseconds)/float64(calls), c.name+"-ns/call")
		b.ReportMetric(median(samples[i].allocations)/float64(calls), c.name+"-allocs/call")
		b.ReportMetric(median(samples[i].bytes)/float64(calls), c.name+"-B/call")
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
