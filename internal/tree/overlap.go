package tree

import "strings"

// Overlap reports whether one of two printed locations lies inside the other.
func Overlap(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	rest, ok := strings.CutPrefix(a, b)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
