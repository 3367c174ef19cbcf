package gotest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// goFlags are the user's arguments for go test, after the packages.
type goFlags []string

// CheckFlags refuses the go test flags under which tests could go unreported.
func CheckFlags(args []string) error {
	for _, refused := range []struct{ name, why string }{
		{"failfast", "it hides the tests after a failure, which a retry would then never run"},
		{"json", "retake reads that output itself; put --json before the -- for the verdict"},
		{"list", "it runs no tests"},
		{"c", "it runs no tests"},
		{"bench", "benchmarks have no result to gate; run them with go test"},
		{"fuzz", "fuzzing has no end to gate; run it with go test"},
	} {
		if _, given := goFlags(args).value(refused.name); given {
			return fmt.Errorf("-%s cannot be passed to go test here: %s", refused.name, refused.why)
		}
	}
	return nil
}

// value returns the last value given to a flag, in any of its spellings.
func (f goFlags) value(name string) (value string, given bool) {
	for i, arg := range f {
		flag, text, joined := strings.Cut(arg, "=")
		if !strings.HasPrefix(flag, "-") {
			continue
		}
		flag = strings.TrimLeft(flag, "-")
		if flag != "test."+name && (flag != name || i > f.end()) {
			continue
		}
		if !joined && i+1 < len(f) {
			text = f[i+1]
		}
		value, given = text, true
	}
	return value, given
}

// end returns where the arguments for the test binary alone begin.
func (f goFlags) end() int {
	if i := slices.IndexFunc(f, func(arg string) bool { return arg == "-args" || arg == "--args" || arg == "--" }); i >= 0 {
		return i
	}
	return len(f)
}

// with returns f with flags that override it.
func (f goFlags) with(flags ...string) goFlags {
	return slices.Concat(f[:f.end()], flags, f[f.end():])
}

// skipping returns f, made to skip these top-level tests as well.
func (f goFlags) skipping(names []string) goFlags {
	if len(names) == 0 {
		return f
	}
	pattern := exactly(names)
	if old, _ := f.value("skip"); old != "" {
		pattern += "|" + old
	}
	return f.with("-skip=" + pattern)
}

// withoutProfiles returns f, made to leave the first attempt's profiles alone.
func (f goFlags) withoutProfiles() goFlags {
	for _, name := range []string{"coverprofile", "cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace"} {
		if _, given := f.value(name); given {
			f = f.with("-" + name + "=")
		}
	}
	return f
}

func exactly(names []string) string {
	quoted := slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range quoted {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}
