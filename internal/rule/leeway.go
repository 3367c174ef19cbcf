package rule

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/retake/retake/internal/tree"
)

// A Leeway lets two unequal strings, or two unequal numbers, pass as the same.
type Leeway interface {
	// Rank reports whether the leeway understands v, and places v on a line on
	// which close values are neighbours.
	Rank(v tree.Value) (float64, bool)
	// Close reports whether it understands both values and finds them close.
	Close(a, b tree.Value) bool
}

// Tolerance lets the selected numbers, and strings that hold one, differ by up
// to within.
func Tolerance(within float64, paths ...string) Rule {
	limit, ok := new(big.Rat).SetString(strconv.FormatFloat(within, 'g', -1, 64))
	r := onPaths(&tolerance{limit, readNumber}, paths)
	if !ok || within < 0 {
		return r.failed(fmt.Errorf("tolerance %v must be a finite number, zero or more", within))
	}
	return r
}

// TimeTolerance lets the selected times differ by up to within.
func TimeTolerance(within time.Duration, paths ...string) Rule {
	r := onPaths(&tolerance{big.NewRat(int64(within), 1e9), readTime}, paths)
	if within < 0 {
		return r.failed(fmt.Errorf("tolerance %v is negative", within))
	}
	return r
}

// A tolerance compares exact quantities that are written in the same format.
type tolerance struct {
	limit *big.Rat
	read  func(tree.Value) (quantity *big.Rat, format string) // nil if v is none
}

func (t *tolerance) Rank(v tree.Value) (float64, bool) {
	quantity, _ := t.read(v)
	if quantity == nil {
		return 0, false
	}
	rank, _ := quantity.Float64()
	return rank, true
}

func (t *tolerance) Close(a, b tree.Value) bool {
	x, formatX := t.read(a)
	y, formatY := t.read(b)
	return x != nil && y != nil && formatX == formatY && x.Abs(x.Sub(x, y)).Cmp(t.limit) <= 0
}

// decimal matches the JSON numbers on which exact arithmetic is cheap.
var decimal = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?0*\d{1,3})?$`)

const maxDecimal = 1000 // bytes

func readNumber(v tree.Value) (*big.Rat, string) {
	text, _ := v.(string)
	if number, ok := v.(json.Number); ok {
		text = string(number)
	}
	if len(text) > maxDecimal || !decimal.MatchString(text) {
		return nil, ""
	}
	quantity, _ := new(big.Rat).SetString(text)
	return quantity, ""
}

var timeLayouts = []string{time.RFC3339, "Mon, 02 Jan 2006 15:04:05 GMT", "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC}

// unixUnits tell the unit of a Unix time by its size, rightly from 1973 to 5138.
var unixUnits = []struct {
	name      string
	below     float64
	perSecond int64
}{{"s", 1e11, 1}, {"ms", 1e14, 1e3}, {"us", 1e17, 1e6}, {"ns", 1e20, 1e9}}

// readTime returns seconds since 1970.
func readTime(v tree.Value) (*big.Rat, string) {
	if count, _ := readNumber(v); count != nil {
		size, _ := count.Float64()
		for _, unit := range unixUnits {
			if math.Abs(size) < unit.below {
				return count.Quo(count, big.NewRat(unit.perSecond, 1)), unit.name
			}
		}
	}
	text, _ := v.(string)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			seconds := big.NewRat(int64(t.Nanosecond()), 1e9)
			return seconds.Add(seconds, big.NewRat(t.Unix(), 1)), layout
		}
	}
	return nil, ""
}
