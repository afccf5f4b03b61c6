package avro

import (
	"math"
	"time"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/typed"
)

type operation uint8

const (
	// opGeneral gives the record up to the general path.
	opGeneral operation = iota
	opInteger
	opString
	opDouble
	opFloat
	opBoolean
	opEnum
	opGroup
	opList
	opUnion
	opAbsent
	opBinary
	opDecimal
	opUUID
	opUnsigned
	opIntegerToFloat
	// opClock is an integer that must be divided, or read in a zone.
	opClock
	opTimestampText
	// opText stores a value's JSON text.
	opText
	opNull
	opDrop
)

// step reads one value. A record that is always there has no step of its own: those of
// its fields stand in its place.
type step struct {
	op operation
	// An optional step starts with a union's index, whose byte is present if a value follows.
	optional bool
	present  byte
	// depth counts the objects and arrays around the value.
	depth uint8
	// quick says that takeQuick can take it.
	quick bool
	leaf  *columns.Leaf
	// strip is set for a leaf or a group outside all lists and unions. column then lacks the leaves that strips fill.
	strip *columns.Strip
	// An integer is stored times factor, if it is from least to most.
	least, most, factor int64

	// column is nil where the table has none.
	column *columns.Node
	shape  *shape
	// body has the steps of a group or of a list's element, or one for each branch of a union.
	body []step
	view *view
}

// planner makes steps that store exactly what the general path would.
type planner struct{ zone *time.Location }

func planRow(root *shape, v *view, zone *time.Location) []step {
	if !v.is(delta.Struct) || root.present().kind != kindRecord && root.kind != kindUnion {
		return []step{{op: opGeneral}}
	}
	row := planner{zone}.step(root, v, 0)
	// A row cannot be null, whatever column stands for it.
	row.column = &columns.Node{}
	for i := range row.body {
		if row.op == opUnion && row.body[i].op == opAbsent {
			row.body[i].op = opGeneral
		}
	}
	return appendStep(nil, row)
}

func appendStep(steps []step, s step) []step {
	if s.op == opGroup && !s.optional {
		return append(steps, s.body...)
	}
	return append(steps, s)
}

func (p planner) step(s *shape, v *view, depth int) step {
	if s.kind == kindOptional {
		return p.optional(s, v, depth)
	}
	st := step{shape: s, view: v, depth: uint8(depth)}
	if v != nil {
		st.column = v.Node
	}
	switch {
	case v != nil && v.General, depth >= jsonscan.DepthMax:
	case s.kind == kindNull:
		st.op = opNull
	case v == nil:
	case s.kind == kindUnion:
		st.op, st.body = opUnion, p.branches(s, v, depth)
	case v.isLeaf():
		st.leaf = v.Leaves[0]
		p.leaf(&st)
	case s.hollow:
	case v.places != nil:
		st.op, st.body = opGroup, p.fields(s, v, depth+1)
	case v.element != nil && (s.kind == kindArray || v.Children[0].Type.Kind == delta.String && !v.Children[0].General):
		st.op, st.body = opList, appendStep(nil, p.step(s.element, v.element, depth+1))
	}
	return st
}

func (p planner) optional(s *shape, v *view, depth int) step {
	st := p.step(s.element, v, depth)
	switch {
	case v != nil && v.General, len(s.members) == 0, s.element.kind == kindNull:
		return step{op: opGeneral}
	case len(s.members) == 1:
		// There is no null to choose, which a column that takes none stands for.
		return step{op: opGroup, optional: true, column: &columns.Node{}, body: appendStep(nil, st)}
	case s.members[0].kind == kindNull:
		st.present = 2
	}
	st.optional = true
	return st
}

func (p planner) member(s *shape, at place, depth int) step {
	switch {
	case at.dropped:
		return step{op: opDrop, shape: s, depth: uint8(depth)}
	case at.taken:
		return step{op: opGeneral}
	default:
		return p.step(s, at.view, depth)
	}
}

func (p planner) fields(s *shape, v *view, depth int) []step {
	var steps []step
	for i, at := range v.places {
		steps = appendStep(steps, p.member(s.members[i].shape, at, depth))
	}
	return appendAbsent(steps, v, v.places)
}

func (p planner) branches(s *shape, v *view, depth int) []step {
	steps := make([]step, len(s.members))
	for i, branch := range s.members {
		switch {
		case branch.kind == kindNull:
			steps[i] = step{op: opAbsent, column: v.Node}
		case v.untagged(branch.shape):
			steps[i] = p.step(branch.shape, v, depth)
		case v.places != nil && (v.places[i].view != nil || v.places[i].dropped):
			body := appendStep(nil, p.member(branch.shape, v.places[i], depth+1))
			steps[i] = step{op: opGroup, body: appendAbsent(body, v, v.places[i:i+1])}
		}
	}
	return steps
}

// appendAbsent adds a null for each of a struct's fields that is not among the filled.
func appendAbsent(steps []step, v *view, filled []place) []step {
	has := make(map[*typed.Target]bool, len(filled))
	for _, at := range filled {
		if at.view != nil {
			has[at.Target] = true
		}
	}
	// They are all null at the struct's own level, so one node can stand for them.
	rest := &columns.Node{Nullable: true, Def: v.Def + 1}
	for _, child := range v.Children {
		switch {
		case has[child]:
		case !child.Nullable || child.General:
			return []step{{op: opGeneral}}
		default:
			rest.Leaves = append(rest.Leaves, child.Leaves...)
		}
	}
	if rest.Leaves == nil {
		return steps
	}
	return append(steps, step{op: opAbsent, column: rest})
}

// leaf chooses the operation for a column of single values.
func (p planner) leaf(st *step) {
	s := st.shape
	switch column := st.leaf.Type.Kind; {
	case s.hollow && s.kind != kindRecord:
	case s.kind == kindBoolean && column == delta.Boolean:
		st.op = opBoolean
	case (s.kind == kindInt || s.kind == kindLong) && column != delta.String:
		p.integer(st)
	case s.kind == kindUnsigned && column == delta.Long:
		st.op = opUnsigned
	case s.kind == kindFloat && (column == delta.Float || column == delta.Double):
		st.op = opFloat
	case s.kind == kindDouble && column == delta.Double:
		st.op = opDouble
	case s.kind == kindString && (column == delta.String || column == delta.Binary):
		st.op = opString
	case s.kind == kindString && column == delta.Timestamp:
		st.op = opTimestampText
	case s.kind >= kindBinary && s.kind <= kindBigDecimal && column == delta.Binary:
		st.op = opBinary
	case s.kind == kindDecimal && column == delta.Decimal:
		planDecimal(st)
	case column != delta.String:
	case s.kind == kindEnum:
		st.op = opEnum
	case s.kind == kindUUID:
		st.op = opUUID
	case s.kind == kindBinary && s.size == sizePrefixed:
		st.op = opString
	default:
		st.op = opText
	}
}

var integerLimits = map[delta.Kind]int64{
	delta.Byte: math.MaxInt8, delta.Short: math.MaxInt16, delta.Integer: math.MaxInt32, delta.Long: math.MaxInt64,
}

func (p planner) integer(st *step) {
	meaning, column := st.view.meaning(st.shape), st.leaf.Type.Kind
	// A wall clock's reading is stored as it is. An instant needs the general path to find its reading.
	local := column == delta.TimestampNTZ && (meaning.Kind == logical.LocalTimestamp || p.zone == time.UTC)
	st.op, st.factor = opInteger, max(int64(logical.Micros/max(meaning.Unit, 1)), 1)
	switch stamp := meaning.Kind == logical.Timestamp || meaning.Kind == logical.LocalTimestamp; {
	case meaning.Kind == logical.None && integerLimits[column] > 0:
		st.least, st.most, st.factor = ^integerLimits[column], integerLimits[column], 1
	case meaning.Kind == logical.None && column == delta.Double:
		st.op, st.least, st.most = opIntegerToFloat, -1<<53, 1<<53
	case meaning.Kind == logical.None && column == delta.Float:
		st.op, st.least, st.most = opIntegerToFloat, -1<<24, 1<<24
	case meaning.Kind == logical.None && st.view.EpochMicros && (column == delta.Timestamp || column == delta.TimestampNTZ):
		st.least, st.most, st.factor = logical.FirstMicro, logical.LastMicro, 1
	case (meaning.Kind == logical.Date || meaning.Kind == logical.None) && column == delta.Date:
		st.least, st.most, st.factor = logical.FirstDay, logical.LastDay, 1
	case meaning.Kind == logical.Time && column == delta.Long, stamp && (column == delta.Timestamp || local):
		st.least, st.most = math.MinInt64/st.factor, math.MaxInt64/st.factor
		if unit := int64(meaning.Unit); stamp && meaning.Unit != logical.Nanos {
			st.least, st.most = logical.FirstSecond*unit, (logical.LastSecond+1)*unit-1
		}
		if meaning.Unit == logical.Nanos || meaning.Kind == logical.LocalTimestamp && p.zone != time.UTC && !local {
			st.op = opClock
		}
	default:
		st.op = opGeneral
	}
	if st.shape.kind == kindInt {
		st.least, st.most = max(st.least, math.MinInt32), min(st.most, math.MaxInt32)
	}
}
