package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
)

// Generator appends its next row to dst, as a JSON object on one line and
// without a newline. The same seed gives the same rows.
type Generator func(dst []byte) []byte

// Workload is a kind of row.
type Workload struct {
	// Name is also the name of the topic and the table.
	Name string
	New  func(seed uint64) Generator
	// DefaultRows takes a few seconds to ingest.
	DefaultRows int
	// distinctRows is how many rows are made before a run starts over with the
	// first. It is beyond the size of a row group, ours or DuckDB's 122,880, so
	// that no dictionary or compressor sees a row twice.
	distinctRows int
}

var (
	// Event is a web shop's click stream: nested rows of about 250 bytes.
	Event = Workload{Name: "event", New: newEvents, DefaultRows: 2_000_000, distinctRows: 1_000_000}
	// Wide is shaped like the NEOWISE single-exposure source catalogue: 145
	// nullable columns, mostly numbers, in about 2,400 bytes. Its values are made up.
	Wide = Workload{Name: "wide", New: newSources, DefaultRows: 250_000, distinctRows: 125_000}
)

// WorkloadNamed returns Event or Wide.
func WorkloadNamed(name string) (Workload, error) {
	for _, w := range []Workload{Event, Wide} {
		if w.Name == name {
			return w, nil
		}
	}
	return Workload{}, fmt.Errorf("workload %q is unknown; use event or wide", name)
}

// object writes JSON whose names and strings need no escaping.
type object struct {
	out []byte
	// blank makes every value null.
	blank bool
}

// key starts a field, and reports whether its value is still to be written.
func (o *object) key(name string) bool {
	if o.out[len(o.out)-1] != '{' {
		o.out = append(o.out, ',')
	}
	o.out = append(append(append(o.out, '"'), name...), '"', ':')
	if o.blank {
		o.out = append(o.out, "null"...)
	}
	return !o.blank
}

func (o *object) open(name string) {
	o.key(name)
	o.out = append(o.out, '{')
}

func (o *object) close() { o.out = append(o.out, '}') }

func (o *object) text(name, v string) {
	if o.key(name) {
		o.out = append(append(append(o.out, '"'), v...), '"')
	}
}

func (o *object) integer(name string, v int64) {
	if o.key(name) {
		o.out = strconv.AppendInt(o.out, v, 10)
	}
}

// number writes v rounded to so many decimals, less any trailing zeros but
// one, as most JSON libraries do. strconv is several times slower at this.
func (o *object) number(name string, v float64, decimals int) {
	if !o.key(name) {
		return
	}
	unit := int64(math.Pow10(decimals))
	scaled := int64(math.Round(v * float64(unit)))
	if scaled < 0 {
		o.out, scaled = append(o.out, '-'), -scaled
	}
	o.out = strconv.AppendInt(o.out, scaled/unit, 10)
	// Adding unit keeps the fraction's leading zeros, and its 1 makes room for the point.
	point := len(o.out)
	o.out = strconv.AppendInt(o.out, unit+scaled%unit, 10)
	o.out[point] = '.'
	for len(o.out) > point+2 && o.out[len(o.out)-1] == '0' {
		o.out = o.out[:len(o.out)-1]
	}
}

type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, 0))} }

func (r random) chance(p float64) bool { return r.Float64() < p }

func (r random) between(low, high float64) float64 { return low + (high-low)*r.Float64() }

func (r random) normal(mean, deviation float64) float64 { return mean + deviation*r.NormFloat64() }

func (r random) logNormal(median, spread float64) float64 {
	return median * math.Exp(spread*r.NormFloat64())
}

// skewed returns a number below n, small ones far more often, as popularity goes.
func (r random) skewed(n int) int {
	u := r.Float64()
	return int(u * u * u * float64(n))
}

func pick[T any](r random, choices ...T) T { return choices[r.skewed(len(choices))] }
