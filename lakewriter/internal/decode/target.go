package decode

import (
	"maps"
	"slices"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/typed"
)

// A format writes each value in the form that its column reads faithfully, so a
// message is bound to its columns even where it cannot fill them.

// target returns the node as the formats see it, or nil for nil.
func (n *node) target() *typed.Target {
	if n == nil {
		return nil
	}
	t := &typed.Target{Node: n.column, TimeOfDay: n.timeOfDay, General: n.epochUnit != 0 || n.kind == delta.String && n.dropsBelow()}
	targets := make(map[*node]*typed.Target, len(n.children))
	for _, child := range n.children {
		targets[child] = child.target()
		t.Children = append(t.Children, targets[child])
	}
	if n.kind == delta.Struct {
		t.Fields = make(map[string]*typed.Target, len(n.children))
		for key, child := range n.byKey {
			t.Fields[naming.Fold(key)] = targets[child]
		}
		for _, r := range n.scope.Rule.Children() {
			if r.Drop {
				t.Fields[naming.Fold(r.Key)] = nil
			}
		}
	}
	return t
}

// enclosing returns a struct that no table has, whose folded keys lead to these
// columns. Nothing may be filled through it.
func enclosing(fields map[string]*typed.Target) *typed.Target {
	t := &typed.Target{Node: &columns.Node{Type: structOf()}, Fields: fields, General: true}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if f := fields[key]; f != nil {
			t.Type.Fields = append(t.Type.Fields, delta.Field{Name: key, Type: f.Type, Nullable: true})
			t.Children, t.Node.Children = append(t.Children, f), append(t.Node.Children, f.Node)
		}
	}
	return t
}

// valueTarget returns the columns that a binding's records meet, or nil.
func (d *Decoder) valueTarget(b *binding) *typed.Target {
	switch {
	case d.viewer != nil:
		return nil
	case b.wrapped:
		return b.root.byKey[naming.Value].target()
	case !b.unwraps:
		row := b.root.target()
		row.Watched = d.demands != nil
		return row
	}
	fields := map[string]*typed.Target{}
	if b.envelope.columns == nil {
		// Some of its records may be rows as they stand.
		fields = b.root.target().Fields
	}
	lead := func(key string, column *node) {
		if _, taken := fields[key]; !taken && column != nil {
			fields[key] = column.target()
		}
	}
	lead("before", b.root)
	lead("after", b.root)
	for _, s := range d.sources {
		if s.kind == config.FromEnvelope && s.path[0] == sourceField {
			lead(sourceField, d.filled.byKey[naming.Fold(s.name)])
		}
	}
	return enclosing(fields)
}

// keyTarget leads the part of a key that a source reads to its column, if there is one.
func (s *source) keyTarget(filled *node) *typed.Target {
	t := filled.byKey[naming.Fold(s.name)].target()
	for i := len(s.path) - 1; i >= 0 && t != nil; i-- {
		t = enclosing(map[string]*typed.Target{s.path[i]: t})
	}
	return t
}

func (d *Decoder) bindTo(m typed.Message, target *typed.Target, epochMicros bool) typed.Binding {
	setClock(target, d.options.Timezone, epochMicros)
	return m.Bind(target)
}

func setClock(t *typed.Target, zone *time.Location, epochMicros bool) {
	if t == nil {
		return
	}
	t.Zone, t.EpochMicros = zone, epochMicros
	for _, child := range t.Children {
		setClock(child, zone, epochMicros)
	}
}
