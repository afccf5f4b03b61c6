package avro

import (
	"fmt"
	"slices"
	"strings"
)

const (
	reasonsMax = 50
	// comparisonsMax bounds the work on two schemas whose types all match each other.
	comparisonsMax = 5_000_000
)

// CanRead returns the reasons why s cannot read all that was written with writer.
// A named type's faults are given once, at the first path that leads to it.
func (s *Schema) CanRead(writer *Schema) []string {
	r := resolution{seen: map[[2]*Type]bool{}}
	r.compare(s.Root, writer.Root)
	if r.comparisons > comparisonsMax {
		return append(r.reasons, "the schemas are too intricate to compare")
	}
	return r.reasons
}

// resolution follows the specification's "Schema Resolution" for all values at once.
type resolution struct {
	seen        map[[2]*Type]bool
	path        []string
	reasons     []string
	comparisons int
}

func (r *resolution) fail(format string, args ...any) {
	if len(r.reasons) < reasonsMax {
		r.reasons = append(r.reasons, "at /"+strings.Join(r.path, "/")+": "+fmt.Sprintf(format, args...))
	}
}

func (r *resolution) below(step string, reader, writer *Type) {
	r.path = append(r.path, step)
	r.compare(reader, writer)
	r.path = r.path[:len(r.path)-1]
}

func (r *resolution) compare(reader, writer *Type) {
	r.comparisons += 1 + len(reader.Branches)
	if r.comparisons > comparisonsMax {
		return
	}
	switch {
	case writer.Kind == Union:
		for _, branch := range writer.Branches {
			r.compare(reader, branch)
		}
	case reader.Kind == Union:
		if branch := branchFor(reader, writer); branch != nil {
			r.compare(branch, writer)
		} else {
			r.fail("the reader's union has no branch for the writer's %s", describe(writer))
		}
	case !matches(reader, writer):
		r.fail("the reader's %s cannot read the writer's %s", describe(reader), describe(writer))
	case reader.Element != nil:
		r.below("*", reader.Element, writer.Element)
	case reader.Name != "" && r.seen[[2]*Type{reader, writer}]:
	case reader.Kind == Record:
		r.seen[[2]*Type{reader, writer}] = true
		r.records(reader, writer)
	case reader.Kind == Enum:
		r.seen[[2]*Type{reader, writer}] = true
		r.enums(reader, writer)
	default:
		r.decimals(reader, writer)
	}
}

// branchFor prefers the writer's own type to one that merely matches, as Java does.
func branchFor(union, writer *Type) *Type {
	var first *Type
	for _, branch := range union.Branches {
		if branch.Kind == writer.Kind && branch.Name == writer.Name {
			return branch
		}
		if first == nil && matches(branch, writer) {
			first = branch
		}
	}
	return first
}

var promotions = map[Kind][]Kind{
	Int: {Long, Float, Double}, Long: {Float, Double}, Float: {Double}, String: {Bytes}, Bytes: {String},
}

func matches(reader, writer *Type) bool {
	if reader.Kind != writer.Kind {
		return slices.Contains(promotions[writer.Kind], reader.Kind)
	}
	return reader.Size == writer.Size &&
		(reader.ShortName() == writer.ShortName() || slices.Contains(reader.Aliases, writer.Name))
}

func describe(t *Type) string {
	switch t.Kind {
	case Fixed:
		return fmt.Sprintf("fixed %s of %d bytes", t.Name, t.Size)
	case Record, Enum:
		return string(t.Kind) + " " + t.Name
	default:
		return string(t.Kind)
	}
}

func (r *resolution) records(reader, writer *Type) {
	r.comparisons += len(reader.Fields) + len(writer.Fields)
	written := make(map[string]*Type, len(writer.Fields))
	for _, f := range writer.Fields {
		written[f.Name] = f.Type
	}
	for _, f := range reader.Fields {
		source := written[f.Name]
		for i := 0; source == nil && i < len(f.Aliases); i++ {
			source = written[f.Aliases[i]]
		}
		if source != nil {
			r.below(f.Name, f.Type, source)
		} else if !f.HasDefault {
			r.path = append(r.path, f.Name)
			r.fail("the reader's field %q has no default, and the writer lacks it", f.Name)
			r.path = r.path[:len(r.path)-1]
		}
	}
}

func (r *resolution) enums(reader, writer *Type) {
	r.comparisons += len(reader.Symbols) + len(writer.Symbols)
	known := make(map[string]bool, len(reader.Symbols))
	for _, symbol := range reader.Symbols {
		known[symbol] = true
	}
	missing := slices.DeleteFunc(slices.Clone(writer.Symbols), func(symbol string) bool { return known[symbol] })
	if len(missing) > 0 && !known[reader.Text("default")] {
		r.fail("the reader's enum %s has no default, and lacks the writer's %.500s", reader.Name, strings.Join(missing, ", "))
	}
}

// decimals lets the reader have more digits, which the specification does not: every
// value still means the same, and databases widen their columns this way.
func (r *resolution) decimals(reader, writer *Type) {
	precision, scale, reads := reader.Decimal()
	writtenPrecision, writtenScale, writes := writer.Decimal()
	if reads && writes && (scale != writtenScale || precision < writtenPrecision) {
		r.fail("the reader's decimal(%d,%d) cannot read the writer's decimal(%d,%d)", precision, scale, writtenPrecision, writtenScale)
	}
}
