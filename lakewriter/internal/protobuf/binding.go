package protobuf

import (
	"sync"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/typed"
)

// copyKept bounds the copy of a record that a binding keeps room for.
const copyKept = 64 << 10

// largeCopies has the room for larger records, which few bindings need at a time.
var largeCopies = sync.Pool{New: func() any { return new([]byte) }}

type binding struct {
	root   *message
	outlet *outlet
	// plan is nil if no record can go straight into the columns.
	plan *plan
	// data is a copy of the record that is being filled, followed by padding.
	data  []byte
	slots int
	// row is the record's in the strips below strip.
	strip *columns.Strip
	row   int

	writer  writer
	scratch []byte
	hashes  []uint64
}

// Bind makes the plan for a table.
func (m *message) Bind(target *typed.Target) typed.Binding {
	b := &binding{root: m}
	if target != nil {
		b.plan, b.outlet = planStruct(m, target, 1), structOutlet(m, target)
	}
	if b.strip = target.NewStrip(); b.strip != nil && b.plan != nil {
		b.plan.gather(b.strip)
	}
	return b
}

func (b *binding) Type() *delta.Type { return b.root.columns() }

func (b *binding) Open() bool { return false }

func (b *binding) AppendJSON(dst, payload []byte) ([]byte, error) {
	return b.writer.record(b.root, b.outlet, dst, payload)
}

func (b *binding) Fill(payload []byte) (slots int, ok bool) {
	size := len(payload)
	switch {
	case b.plan == nil:
		return 0, false
	case size+padding <= len(b.data):
	case size <= copyKept:
		b.data = make([]byte, min(2*size, copyKept)+padding)
	default:
		return b.fillLarge(payload)
	}
	copy(b.data, payload)
	if b.slots = b.plan.weight; b.strip != nil {
		b.row = b.strip.Begin()
	}
	ok = b.message(b.plan, 0, size, 0) == size
	return b.slots, ok
}

func (b *binding) fillLarge(payload []byte) (slots int, ok bool) {
	if len(payload) > typed.JSONBytesMax {
		return 0, false
	}
	kept, large := b.data, largeCopies.Get().(*[]byte)
	if len(*large) < len(payload)+padding {
		*large = make([]byte, len(payload)+len(payload)/4+padding)
	}
	b.data = *large
	slots, ok = b.Fill(payload)
	b.data = kept
	largeCopies.Put(large)
	return slots, ok
}
