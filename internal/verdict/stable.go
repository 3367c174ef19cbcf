package verdict

import (
	"regexp"
	"strings"
	"sync"
)

type replacement struct {
	pattern *regexp.Regexp
	with    string
}

var unstable = sync.OnceValue(func() []replacement {
	return []replacement{
		{regexp.MustCompile(`(?:[A-Za-z]:)?(?:[^\s"'():=]*[/\\])?([^\s"'():=/\\]+\.(?:go|take))\b(?::\d+){0,2}`), "$1"},
		{regexp.MustCompile(`(?:[A-Za-z]:)?[^\s"'():=]*[/\\](?:Test|Fuzz)[^\s/\\]*\d[/\\]\d{3}\b`), "TEMPDIR"},
		{regexp.MustCompile(`(127\.0\.0\.1|localhost|\[::1\]):\d+`), "$1"},
		{regexp.MustCompile(`\)\(0x[0-9a-f]{8,}\)`), ")(POINTER)"},
		{regexp.MustCompile(`\b(after|took|elapsed:?|waited) (?:(?:\d+[hm])*\d+\.\d+(?:µs|ms|s)|\d+(?:ns|µs|ms))\b`), "$1 DURATION"},
	}
})

// Stable removes from a failure's text what differs between machines and runs:
// the directories and line numbers of sources and recordings, test temporary
// directories, loopback ports, pointers and measured durations ("took 1.3s").
func Stable(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for _, r := range unstable() {
		text = r.pattern.ReplaceAllString(text, r.with)
	}
	return text
}
