package rewrite

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/jsonscan"
)

// Plan says how rows are mended. With equal schemas and no Fold, they are only copied.
type Plan struct {
	// From is the table's schema. To has all its fields, and may have more.
	From, To *delta.Type
	Options  decode.Options
	// Fold moves rescued values into any column, in the rows of Period. A column that
	// changes its type takes its own in any case.
	Fold   bool
	Period repair.Period
	// Exact makes it an error if a new type cannot hold a stored value.
	Exact bool
}

// Counts is what a Mender has done, in the terms of repair.Report.
type Counts struct {
	Folded, Displaced int64
	Left              repair.Leftovers
}

// UnfitError is a stored value that can go neither into its new column nor to _rescued.
type UnfitError struct {
	Column, Value, Why string
}

func (e *UnfitError) Error() string {
	return fmt.Sprintf("column %s holds %.80s, which its new type cannot hold, and %s", e.Column, e.Value, e.Why)
}

// Mender moves rows from In to Out. One goroutine may use it at a time.
type Mender struct {
	In, Out *columns.Buffer
	Counts

	plan    Plan
	fitter  *decode.Fitter
	cursors []columns.Cursor
	root    *pair
	rescued *columns.Leaf // of Out

	// The rest describes the current row.
	folding, changed bool
	stamp            decode.Stamp
	pointer, text    []byte
	displaced        []*member
	displacedBy      *pair
	err              error
}

// pair is a column before and after.
type pair struct {
	from, to *columns.Node
	cursors  []columns.Cursor // of from's leaves
	name     string
	// step is a field's part of a pointer.
	step []byte
	same bool
	// children is empty for a primitive, and where the shapes differ.
	children []*pair
}

// NewMender takes schemas that have passed decode.Check.
func NewMender(plan Plan) *Mender {
	m := &Mender{In: columns.New(asStored(plan.From, plan.To)), plan: plan, fitter: decode.NewFitter(plan.To, plan.Options.WithoutDrops())}
	m.Out, m.cursors = m.fitter.Rows, m.In.Cursors()
	m.root = m.newPair(m.In.Root, m.Out.Root, m.cursors, nil)
	m.rescued = newSystem(m.Out).rescued.Leaf
	return m
}

func (m *Mender) newPair(from, to *columns.Node, cursors []columns.Cursor, path []string) *pair {
	p := &pair{from: from, to: to, cursors: cursors, name: repair.ColumnName(path), same: from.Type.Equal(to.Type)}
	alike := func(a, b *columns.Node) bool { return a.Name == b.Name && a.Def == b.Def }
	if from.Type.Kind != to.Type.Kind || !from.Type.Key.Equal(to.Type.Key) || !slices.EqualFunc(from.Children, to.Children, alike) {
		return p
	}
	for i, c := range from.Children {
		child := m.newPair(c, to.Children[i], cursors[:len(c.Leaves)], append(slices.Clip(path), c.Name))
		if from.Type.Kind == delta.Struct {
			child.step = appendStep(nil, m.fitter.Key(child.to, to.Type.Fields[i]))
		}
		p.children, cursors = append(p.children, child), cursors[len(c.Leaves):]
	}
	return p
}

// Mend adds In's rows to Out, and empties In. After an error the Mender is of no use.
func (m *Mender) Mend() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its columns do not line up; it is damaged, or this is a fault in Lakeward: %v", cause)
		}
	}()
	for i := range m.cursors {
		m.cursors[i].Slot, m.cursors[i].Value = 0, 0
	}
	system := newSystem(m.In)
	for range m.In.Rows {
		text, within := system.next(m.plan.Period)
		members, readable := parseRescued(text)
		m.stamp = system.nextStamp(readable)
		m.folding, m.changed, m.displaced = m.plan.Fold && within, false, nil
		m.fields(m.root, members, 0)
		if len(m.displaced) > 0 && text != nil && !readable {
			m.err = &UnfitError{m.displacedBy.name, string(m.displaced[0].value), "its row's _rescued is not a JSON object; mend that row first"}
		}
		if m.err != nil {
			return m.err
		}
		m.endRow(text, members)
	}
	m.In.Reset()
	return nil
}

// endRow writes the row's _rescued. Displaced values come first, as they were sent
// before any repeat of their key.
func (m *Mender) endRow(text []byte, members []*member) {
	m.Out.Rows++
	left := m.displaced
	for _, member := range members {
		if left = append(left, member.rest...); !member.folded {
			left = append(left, member)
		}
	}
	if m.folding {
		for _, member := range left {
			m.Left.Add(m.nameOf(member), 1, member.value)
		}
	}
	if m.changed {
		text = nil
		for _, member := range left {
			text = append(append(append(append(text, `,"`...), member.pointer...), `":`...), member.value...)
		}
		if text != nil {
			text[0] = '{'
			text = append(text, '}')
		}
	}
	switch {
	case m.rescued == nil:
	case text == nil:
		m.rescued.Slot(0, 0)
	default:
		m.rescued.AddBytes(text, 0)
	}
}

// nameOf names the column that a member is for, or would be.
func (m *Mender) nameOf(member *member) string {
	if len(member.steps) == 0 {
		return string(member.pointer)
	}
	_, path, _ := locate(m.fitter, member.steps)
	return repair.ColumnName(path)
}

// value moves one value, null or not. members are those at or below it, depth is the
// number of their steps that lead to it, and within is the level of the list around it.
func (m *Mender) value(p *pair, members []*member, depth int, within uint8) {
	first := &p.cursors[0]
	switch rep := first.Rep(); {
	case p.same && (len(members) == 0 || !m.folding):
		p.copy(within)
	case first.Def() < p.from.Def:
		def := first.Def()
		if skip(p.cursors); !m.fold(p, exact(members, depth), rep) {
			p.to.Absent(def, rep)
		}
	case len(p.children) == 0 && p.same:
		p.copy(within)
	case len(p.children) == 0:
		m.convert(p, members, depth, rep)
	case p.from.Type.Kind == delta.Struct:
		m.fields(p, members, depth)
	case first.Def() == p.from.Def:
		skip(p.cursors)
		p.to.Absent(p.to.Def, rep)
	default:
		m.entries(p, members, depth)
	}
}

func (p *pair) copy(within uint8) {
	for i := range p.cursors {
		p.cursors[i].Copy(p.to.Leaves[i], within)
	}
}

// skip passes the one slot that each leaf has for a null or an empty list.
func skip(cursors []columns.Cursor) {
	for i := range cursors {
		cursors[i].Skip()
	}
}

func (m *Mender) fields(p *pair, members []*member, depth int) {
	groups := byStep(members, depth, func(key string) *columns.Node { return m.fitter.Field(p.to, key) })
	length := len(m.pointer)
	for _, child := range p.children {
		if child.to.Leaves[0] == m.rescued {
			continue
		}
		m.pointer = append(m.pointer, child.step...)
		m.value(child, groups[child.to], depth+1, p.from.Rep)
		m.pointer = m.pointer[:length]
	}
}

func (m *Mender) entries(p *pair, members []*member, depth int) {
	groups, length := byStep(members, depth, asIs), len(m.pointer)
	for index, more := 0, true; more; index, more = index+1, p.cursors[0].Rep() == p.from.Rep {
		step := strconv.Itoa(index)
		if p.from.Type.Kind == delta.Map {
			key := p.children[0]
			step = keyText(key.from, slices.Clone(key.cursors))
			key.copy(p.from.Rep)
		}
		m.pointer = appendStep(m.pointer, step)
		m.value(p.children[len(p.children)-1], groups[step], depth+1, p.from.Rep)
		m.pointer = m.pointer[:length]
	}
}

// fold adds a rescued value to its column, or adds nothing.
func (m *Mender) fold(p *pair, member *member, rep uint8) bool {
	if member == nil {
		return false
	}
	m.fitter.Follow(m.stamp)
	rest, fits := m.fitter.Fit(p.to, member.value, rep)
	if fits {
		member.folded, member.rest, m.changed = true, under(member.pointer, rest), true
		m.Folded++
	}
	return fits
}

// convert gives a stored value its new type, by way of its JSON text.
func (m *Mender) convert(p *pair, members []*member, depth int, rep uint8) {
	var unquoted []byte
	if c := p.cursors[0]; p.from.Type.Kind == delta.String {
		// A string column holds an object, an array or an epoch number as its JSON text.
		stored := c.Leaf.Value(c.Value)
		var number jsonscan.Number
		if unquoted = containerText(stored); isTimestamp(p.to.Type) && number.Scan(stored, 0) == len(stored) {
			unquoted = stored
		}
	}
	r := renderer{out: m.text[:0], to: p.to.Type}
	r.value(p.from, p.cursors, members, depth)
	if r.opaque {
		m.err = &UnfitError{p.name, "a variant", "_rescued cannot either; convert the column with Spark"}
	}
	if m.text = r.out; r.invalid {
		m.err = &UnfitError{p.name, strconv.Quote(string(r.out)), "it is not UTF-8, so _rescued cannot either; mend that row first"}
	}
	m.Folded, m.changed = m.Folded+r.grafted, m.changed || r.grafted > 0

	// The stamp is for rescued values. Stored ones must be read as in the rows that have none.
	var stamp decode.Stamp
	if r.grafted > 0 {
		stamp = m.stamp
	}
	m.fitter.Follow(stamp)
	var rest []byte
	var fits bool
	if unquoted != nil {
		rest, fits = m.fitter.Fit(p.to, unquoted, rep)
	}
	if !fits {
		rest, fits = m.fitter.Fit(p.to, m.text, rep)
	}
	if fits && len(rest) == 0 {
		return
	}
	switch {
	case m.plan.Exact:
		m.err = &UnfitError{p.name, string(m.text), "only a repair moves stored values to _rescued"}
	case m.rescued == nil:
		m.err = &UnfitError{p.name, string(m.text), "the table has no _rescued column; set evolve: true, which adds it"}
	case !fits && !p.to.Nullable:
		m.err = &UnfitError{p.name, string(m.text), "the column is NOT NULL; choose another type"}
	}
	if !fits {
		p.to.Absent(max(p.to.Def, 1)-1, rep)
		rest = bytes.Join([][]byte{[]byte(`{"":`), m.text, []byte("}")}, nil)
	}
	displaced := under(m.pointer, rest)
	if len(displaced) == 0 && m.err == nil {
		m.err = &UnfitError{p.name, string(m.text), "it nests too deeply for _rescued; choose another type"}
	}
	m.displaced, m.displacedBy, m.changed = append(m.displaced, displaced...), p, true
	m.Displaced += int64(len(displaced))
}
