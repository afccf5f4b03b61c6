package decode

import (
	"bytes"
	"maps"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/connect"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
)

const (
	// bindingsMax bounds each of a decoder's caches. A full one starts afresh.
	bindingsMax = 256
	// envelopeBytesMax bounds the texts of the Connect schemas that it remembers.
	envelopeBytesMax = 4 << 20
)

// binding is a message as one decoder reads it.
type binding struct {
	typed.Binding
	declared
	// root is the decoder's, or a copy that knows the message's aliases.
	root *node
	open bool
	// fills says that the message's fields are the row's, so that Fill can take them.
	fills bool
	// verbatim says that a record which is an object needs no AppendJSON.
	verbatim bool
	// wrapped says that the whole message is the value of one column.
	wrapped bool
	// unwraps says that its records may be change events. If they must be, envelope
	// has columns, and declared those of their rows.
	unwraps  bool
	envelope declared
	// takesEmpty says that no bytes are a message. It is then Protobuf, in which no
	// message starts as a frame does.
	takesEmpty bool
	// observed is the last Observations that has heard all that it declares.
	observed *infer.Observations
}

// declared is the columns that a schema gives a part of the row.
type declared struct {
	columns    *delta.Type // may be nil
	promotions []promotion
	// told is the last Observations that heard of them.
	told *infer.Observations
}

type promotion struct {
	column *node
	wider  *delta.Type
}

// bindings caches what a decoder makes of messages.
type bindings[T any] struct {
	byMessage   map[typed.Message]*T
	lastMessage typed.Message
	last        *T
}

func (c *bindings[T]) get(d *Decoder, m typed.Message, bind func(*Decoder, typed.Message) *T) *T {
	if m == c.lastMessage {
		return c.last
	}
	b := c.byMessage[m]
	if b == nil {
		if b = bind(d, m); c.byMessage == nil || len(c.byMessage) >= bindingsMax {
			c.byMessage = map[typed.Message]*T{}
		}
		c.byMessage[m] = b
	}
	c.lastMessage, c.last = m, b
	return b
}

func (d *Decoder) valueBinding(m typed.Message) *binding {
	if d.reading.EpochMicros {
		return d.microsBindings.get(d, m, (*Decoder).bind)
	}
	return d.bindings.get(d, m, (*Decoder).bind)
}

func (d *Decoder) bind(m typed.Message) *binding {
	b := &binding{Binding: m.Bind(nil)}
	b.columns, b.open = b.Type(), b.Open()
	if b.wrapped = b.columns != nil && b.columns.Kind != delta.Struct; b.wrapped {
		b.columns = structOf(delta.Field{Name: naming.Value, Type: b.columns})
	}
	if d.options.UnwrapDebezium {
		d.unwrapType(b)
	}
	b.fills, b.root = !b.wrapped && !b.unwraps && d.viewer == nil, d.rootFor(&b.declared, d.root)
	b.Binding = d.bindTo(m, d.valueTarget(b), d.reading.EpochMicros)
	if v, ok := b.Binding.(typed.Verbatim); ok {
		b.verbatim, b.fills = v.Verbatim() && !b.wrapped, false
	}
	if m == d.options.Unframed {
		_, err := b.AppendJSON(nil, []byte{})
		b.takesEmpty = err == nil
	}
	return b
}

// rootFor returns the plan for a part of the row, or a copy if the declared columns have aliases.
func (d *Decoder) rootFor(c *declared, root *node) *node {
	if c.columns != nil && c.pair(root, c.columns, false) {
		root, c.promotions = d.demands.attach(newNode(d.Rows.Root, origin{scope: root.scope, written: c.columns})), nil
		c.pair(root, c.columns, true)
	}
	return root
}

// pair walks a column and its writer's type together, and notes the promotions. It
// says whether only an alias leads some field to its column, which it can teach to n,
// or may lead it to settings.
func (c *declared) pair(n *node, t *delta.Type, teach bool) (aliased bool) {
	switch {
	case n.leaf != nil:
		if n.declaredBy == naming.BySchema && infer.Promotes(n.column.Type, t) {
			c.promotions = append(c.promotions, promotion{n, t})
		}
	case n.kind != t.Kind:
	case n.kind == delta.Array:
		return c.pair(n.children[0], t.Element, teach)
	case n.kind == delta.Map:
		c.pair(n.children[0], t.Key, teach)
		return c.pair(n.children[1], t.Element, teach)
	default:
		for i, column := range n.scope.Index(n.column.Type.Fields).Pair(t.Fields) {
			f, child := t.Fields[i], n.byIndex[column]
			if key := naming.Fold(f.Name); n.byKey[key] != child {
				if aliased = true; teach {
					n.teach(key, child)
				}
			}
			aliased = child != nil && c.pair(child, f.Type, teach) || aliased || n.scope.Names(f) != nil
		}
	}
	return aliased
}

// teach leads a folded key to another field, or to none.
func (n *node) teach(key string, field *node) {
	maps.DeleteFunc(n.byKey, func(spelled string, _ *node) bool { return naming.Fold(spelled) == key })
	if field != nil {
		n.byKey[key] = field
	}
}

// tell passes on what a stored record's schema says, once for each Observations.
func (d *Decoder) tell(c *declared, part rules.Part) {
	if c.told == d.seen {
		return
	}
	if c.told = d.seen; d.observing && c.columns != nil {
		d.seen.Declare(c.columns, part)
	}
	for _, p := range c.promotions {
		d.seen.Promote(p.column.described(), p.wider)
	}
}

// envelopes caches Connect's schemas by their text. One that is not Connect's has nil.
type envelopes struct {
	byText    map[string]typed.Message
	textBytes int
	lastText  []byte
	last      typed.Message
}

func (e *envelopes) message(schema []byte) typed.Message {
	if bytes.Equal(schema, e.lastText) {
		return e.last
	}
	m, known := e.byText[string(schema)]
	if !known {
		if e.byText == nil || len(e.byText) >= bindingsMax || e.textBytes+len(schema) > envelopeBytesMax {
			e.byText, e.textBytes = map[string]typed.Message{}, 0
		}
		// The message outlives the record's bytes.
		if compiled, err := connect.Compile(bytes.Clone(schema)); err == nil {
			m = compiled
		}
		e.byText[string(schema)] = m
		e.textBytes += len(schema)
	}
	e.lastText, e.last = append(e.lastText[:0], schema...), m
	return m
}
