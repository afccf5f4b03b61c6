package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// Generator appends its next row to dst. In JSON that is an object on one line,
// without a newline. The same seed gives the same rows.
type Generator func(dst []byte) []byte

// Workload is a kind of row.
type Workload struct {
	// Name is also the name of the topic and the table.
	Name string
	// DefaultRows takes a few seconds to ingest.
	DefaultRows int
	// cycleRows is how many rows are made before a run starts over with the
	// first. It is more than DuckDB's row group of 122,880, and at 8 bytes a value
	// more than a Parquet page or dictionary of 1 MiB holds, so that neither a
	// compressor nor a dictionary gains from a row's second coming.
	cycleRows int
	// source returns a function that fills in one row after another.
	source func(seed uint64) func(*object)
}

var (
	// Event is a web shop's click stream: nested rows of about 250 bytes as JSON.
	Event = Workload{Name: "event", DefaultRows: 2_000_000, cycleRows: 1_000_000, source: newEvents}
	// Small is a meter's readings: four columns in about 75 bytes.
	Small = Workload{Name: "small", DefaultRows: 5_000_000, cycleRows: 2_000_000, source: newReadings}
	// Wide is shaped like the NEOWISE single-exposure source catalogue: 145
	// nullable columns, mostly numbers, in about 2,400 bytes. Its values are made up.
	Wide = Workload{Name: "wide", DefaultRows: 250_000, cycleRows: 150_000, source: newSources}
)

// WorkloadNamed returns Event, Small or Wide.
func WorkloadNamed(name string) (Workload, error) {
	for _, w := range []Workload{Event, Small, Wide} {
		if w.Name == name {
			return w, nil
		}
	}
	return Workload{}, fmt.Errorf("workload %q is unknown; use event, small or wide", name)
}

// New returns a generator of the workload's plain JSON.
func (w Workload) New(seed uint64) Generator { return Data{Workload: w, Seed: seed}.Generator() }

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
