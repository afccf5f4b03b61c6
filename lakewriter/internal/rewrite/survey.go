package rewrite

import (
	"regexp"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/infer"
)

// unknownField is the key of Protobuf wire bytes that no field describes. They earn no column.
var unknownField = regexp.MustCompile(`^#\d+$`)

// Survey reads rescued values without their rows, to learn which earn a column.
type Survey struct {
	// In has the schema's Outline.
	In *columns.Buffer

	period repair.Period
	layout delta.Layout
	fitter *decode.Fitter
	seen   *infer.Observations
}

// NewSurvey takes a schema that has _rescued.
func NewSurvey(schema *delta.Type, options decode.Options, period repair.Period) *Survey {
	s := &Survey{In: columns.New(Outline(schema)), period: period, layout: options.Layout, fitter: decode.NewFitter(schema, options)}
	s.seen = s.fitter.Observe()
	return s
}

// Take empties In, and reports whether any of its rows in the period has rescued values.
func (s *Survey) Take() (found bool) {
	system := newSystem(s.In)
	for range s.In.Rows {
		text, within := system.next(s.period)
		if !within {
			continue
		}
		members, _ := parseRescued(text)
		for i, m := range members {
			if found = true; len(m.steps) == 0 || s.fitter.Settled(m.steps) || i > 0 && string(m.pointer) == string(members[i-1].pointer) {
				continue
			}
			switch column, _, unmatched := locate(s.fitter, m.steps); {
			case unmatched == 0 && len(column.Children) > 0:
				s.fitter.Try(column, m.value)
			case unmatched == 1 && column.Type.Kind == delta.Struct && !unknownField.MatchString(m.steps[len(m.steps)-1]):
				key := appendString([]byte{'{'}, m.steps[len(m.steps)-1])
				s.fitter.Try(column, append(append(append(key, ':'), m.value...), '}'))
			}
		}
	}
	s.In.Reset()
	return found
}

// Schema returns the schema with the columns that were earned, or the same pointer.
func (s *Survey) Schema() *delta.Type {
	schema := s.fitter.Rows.Root.Type
	return s.layout.Assign(schema, s.seen.Evolve(schema))
}

// locate follows a pointer as far as there are columns. path ends with the first step
// that has none, and unmatched counts from there.
func locate(f *decode.Fitter, steps []string) (column *columns.Node, path []string, unmatched int) {
	column = f.Rows.Root
	for i, step := range steps {
		var next *columns.Node
		if column.Type.Element != nil {
			next = column.Children[len(column.Children)-1]
		} else if next = f.Field(column, step); next == nil {
			return column, append(path, step), len(steps) - i
		}
		column, path = next, append(path, next.Name)
	}
	return column, path, 0
}
