package protobuf

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

const (
	// denseNumbers bounds the field numbers that are found by index.
	denseNumbers = 2048
	// slotBytes of text that comes from the schema, and not from the record, weigh as one slot.
	slotBytes = typed.JSONBytesMax / typed.SlotsMax
)

// plan fills one struct, map entry or wrapper. Plans form a tree, like their
// columns, so none is entered twice at once and each can hold its own state.
type plan struct {
	// steps are the fields in the order of their numbers, which is how serializers write
	// them, up to ordered. Then come one that matches no tag, and the members of oneofs.
	steps   []step
	ordered int
	// missing has a bit for each step that the message at hand has passed over or, if it
	// is in a oneof, not yet met. It starts as unmet.
	missing, unmet []uint64
	// idle has a bit for each step whose absence needs nothing done.
	idle []uint64
	// plain says that there are fewer than 64 steps, and no others.
	plain bool
	// chosen has a bit for each oneof that the message at hand has set.
	chosen uint64
	// dense and sparse have the index of a number's step, plus one.
	dense  []int32
	sparse map[protowire.Number]int32
	// groupEnd is the tag that ends the message, if it is a group.
	groupEnd uint64
	// others are the leaves of the columns that no step fills. They are null at def.
	others []*columns.Leaf
	def    uint8
	// weight is the slots of one message, without the entries of its lists.
	weight int
}

// step is what a usual value needs. The rest is behind a pointer, to keep steps in the cache.
type step struct {
	// tag is the field's usual tag as it is on the wire, of tagSize bytes, which mask selects.
	tag, mask uint32
	op        op
	tagSize   uint8
	absence   absence
	// quick says that takeQuick can take it, and later is then the least tag of a later field.
	quick bool
	later uint16
	leaf  *columns.Leaf
	// strip is set for a leaf or a struct outside all lists. column then lacks the leaves that strips fill.
	strip *columns.Strip
	*detail
}

type detail struct {
	field  *field
	column *columns.Node
	// owner has the field, and depth counts the JSON containers around it.
	owner *message
	depth int
	// plan belongs to a message or a map, and element to an array.
	plan    *plan
	element *step
	// least and most bound the integers that the column holds.
	least, most int64
	// names are an enum's leading ones.
	names  []name
	weight int
	// entries counts a map's, in the message at hand.
	entries int
}

// absence is what a field adds when a message lacks it.
type absence uint8

const (
	absentNull absence = iota
	absentEmpty
	absentZeroInt
	absentZeroFloat
	absentZeroBytes
	// absentZeroCell is any of the three in a strip. A number's leaf has no Data, so the length of that serves for all.
	absentZeroCell
	absentDefault
	absentNothing
	absentUnusual
)

// planStruct returns nil if every message would have a value that needs the general path.
func planStruct(m *message, target *typed.Target, depth int) *plan {
	// Close to the limit, the general path does the counting.
	if depth > jsonscan.DepthMax-2 {
		return nil
	}
	var steps []step
	filled := map[*typed.Target]bool{}
	for _, f := range m.fields {
		column, dropped := target.Field(f.key)
		s, ok := step{op: opDrop, absence: absentNothing, detail: &detail{field: f, owner: m, depth: depth}}, dropped
		if column != nil && !filled[column] {
			s, ok = planField(m, f, column, depth)
		}
		// A field without a step is as good as unknown, so a message that has it is given up.
		if ok && f.oneof < 64 {
			steps, filled[column] = append(steps, s), true
		} else if f.implied {
			return nil
		}
	}
	p := newPlan(steps)
	p.def = target.Def
	for _, column := range target.Children {
		if filled[column] {
			continue
		}
		if !column.Nullable {
			return nil
		}
		p.others = append(p.others, column.Leaves...)
	}
	p.weight += len(p.others)
	return p
}

func newPlan(steps []step) *plan {
	p := &plan{sparse: map[protowire.Number]int32{}}
	slices.SortFunc(steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(min(a.field.oneof, 0), min(b.field.oneof, 0)), cmp.Compare(a.field.number, b.field.number))
	})
	for p.ordered < len(steps) && steps[p.ordered].field.oneof < 0 {
		p.ordered++
	}
	const never = 1 // a tag that an empty mask cannot give
	p.steps = slices.Insert(steps, p.ordered, step{tag: never})
	p.missing, p.unmet = make([]uint64, (len(p.steps)+63)/64), make([]uint64, (len(p.steps)+63)/64)
	p.idle = make([]uint64, len(p.missing))
	for i := range p.steps {
		if i == p.ordered {
			continue
		}
		s := &p.steps[i]
		f := s.field
		if i > p.ordered {
			p.unmet[i/64] |= 1 << (i % 64)
		}
		if f.number < denseNumbers {
			p.dense = append(p.dense, make([]int32, max(0, int(f.number)+1-len(p.dense)))...)
			p.dense[f.number] = int32(i + 1)
		} else {
			p.sparse[f.number] = int32(i + 1)
		}
		wire := f.wire
		if f.list && f.message == nil {
			wire = protowire.BytesType
		}
		if tag := protowire.AppendTag(nil, f.number, wire); len(tag) <= 4 {
			s.tag, s.tagSize = binary.LittleEndian.Uint32(append(tag, 0, 0, 0)), uint8(len(tag))
			s.mask = math.MaxUint32 >> (32 - 8*len(tag))
		} else {
			s.tag = never
		}
		p.weight += s.weight
	}
	return p
}

func planField(m *message, f *field, column *typed.Target, depth int) (s step, ok bool) {
	if !f.list {
		return planValue(m, f, column, depth)
	}
	s = step{absence: absentEmpty, detail: &detail{field: f, column: column.Node, weight: len(column.Leaves)}}
	switch {
	case column.General:
		return s, false
	case f.isMap && column.Type.Kind == delta.Map:
		key, keyFits := planValue(f.message, f.message.fields[0], column.Children[0], depth+1)
		value, valueFits := planValue(f.message, f.message.fields[1], column.Children[1], depth+1)
		if ok = keyFits && valueFits; ok {
			s.op, s.plan = opMap, newPlan([]step{key, value})
		}
		return s, ok
	case !f.isMap && column.Type.Kind == delta.Array:
		element, ok := planValue(m, f, column.Children[0], depth+1)
		s.op, s.element = opList, &element
		return s, ok
	default:
		return s, false
	}
}
