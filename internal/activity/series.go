package activity

import "time"

// A series has Steps values, each for one Step of the wall clock, so that nodes' series line up.
const (
	Step  = 5 * time.Second
	Steps = 60
)

// places has one more for the step that has not ended.
const places = Steps + 1

// Series is a ring of the latest steps. The zero value is ready. It is not safe for concurrent use.
type Series struct {
	newest int64
	values [places]float32
}

func stepOf(t time.Time) int64 { return max(t.Unix()/int64(Step/time.Second), Steps) }

// Add adds to the value of now's step.
func (s *Series) Add(now time.Time, value float32) { *s.at(now) += value }

// Raise keeps the greatest value of now's step.
func (s *Series) Raise(now time.Time, value float32) {
	place := s.at(now)
	*place = max(*place, value)
}

func (s *Series) at(now time.Time) *float32 {
	step := stepOf(now)
	if step > s.newest+places || step <= s.newest-places { // A clock can be set back, too.
		*s = Series{newest: step}
	}
	for ; s.newest < step; s.values[s.newest%places] = 0 {
		s.newest++
	}
	return &s.values[step%places]
}

// Values returns the steps that ended before now, oldest first, or nil if all are zero.
func (s *Series) Values(now time.Time) (values []float32) {
	first := stepOf(now) - Steps
	for step := max(first, s.newest-Steps); step <= min(first+Steps-1, s.newest); step++ {
		if value := s.values[step%places]; value != 0 {
			if values == nil {
				values = make([]float32, Steps)
			}
			values[step-first] = value
		}
	}
	return values
}

// combine joins two results of Values, and changes neither.
func combine(a, b []float32, join func(x, y float32) float32) []float32 {
	if len(b) != Steps {
		return a
	} else if len(a) != Steps {
		return b
	}
	joined := make([]float32, Steps)
	for i := range joined {
		joined[i] = join(a[i], b[i])
	}
	return joined
}

// Sum adds two results of Values.
func Sum(a, b []float32) []float32 { return combine(a, b, func(x, y float32) float32 { return x + y }) }
