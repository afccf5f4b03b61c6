package peers

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// rounds has a value for each round, in order. It is empty if nothing was measured.
type rounds []float64

// with combines each round with the same round of other, never with another
// round, in which the machine may have been in another mood.
func (r rounds) with(other rounds, combine func(a, b float64) float64) (both rounds) {
	for i := range min(len(r), len(other)) {
		both = append(both, combine(r[i], other[i]))
	}
	return both
}

func (r rounds) over(other rounds) rounds {
	return r.with(other, func(a, b float64) float64 { return a / b })
}

func (r rounds) median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[len(r)/2] + sorted[(len(r)-1)/2]) / 2
}

// String gives the median and the range.
func (r rounds) String() string {
	if len(r) == 0 {
		return "–"
	}
	low, high := number(slices.Min(r)), number(slices.Max(r))
	if low == high {
		return low
	}
	return fmt.Sprintf("%s (%s–%s)", number(r.median()), low, high)
}

// short gives the median alone.
func (r rounds) short() string {
	if len(r) == 0 {
		return "–"
	}
	return number(r.median())
}

// number has three significant digits, but no more than three decimals, and none if it is whole.
func number(value float64) string {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return "–"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64) // It was just formatted.
	if rounded < 100 && value != math.Trunc(value) {
		return strconv.FormatFloat(rounded, 'f', min(3, 2-int(math.Floor(math.Log10(rounded)))), 64)
	}
	digits := strconv.FormatFloat(rounded, 'f', 0, 64)
	var groups []string
	for ; len(digits) > 3; digits = digits[:len(digits)-3] {
		groups = slices.Insert(groups, 0, digits[len(digits)-3:])
	}
	return strings.Join(slices.Insert(groups, 0, digits), ",")
}

func TestRoundsAreShownAsMedianAndRange(t *testing.T) {
	for want, r := range map[string]rounds{
		"–":                       nil,
		"0":                       {0, 0},
		"0.012":                   {0.01234},
		"100":                     {99.99},
		"2.50 (1–4)":              {4, 1, 2, 3},
		"12,300 (9.88–1,230,000)": {1_234_567, 9.876, 12_345},
		"3 (0.500–5)":             rounds{1, 4, 15}.over(rounds{2, 4.0 / 3, 3}),
	} {
		if got := r.String(); got != want {
			t.Errorf("%#v is shown as %s, want %s", r, got, want)
		}
	}
}
