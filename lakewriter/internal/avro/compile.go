package avro

import (
	"time"

	"lakeward/internal/schemas"
	parser "lakeward/internal/schemas/avro"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/typed"
)

// message is a compiled schema, which in Avro is also its only message.
type message struct{ root *shape }

// Compile returns an error whose text is fit for a rejected record's reason.
func Compile(source *schemas.Source) (typed.Schema, error) {
	schema, err := parser.Parse(source)
	if err != nil {
		return nil, err
	}
	root := shapes{}.of(schema.Root)
	// Confluent's serializers send a value whose whole schema is "bytes" without its length.
	if schema.Root.Kind == parser.Bytes {
		root.size = sizeRest
	}
	return &message{root}, nil
}

// CompileBare is Compile for a schema without references, whose data no serializer has framed.
func CompileBare(text string) (typed.Message, error) {
	schema, err := parser.Parse(&schemas.Source{Kind: schemas.Avro, Text: text})
	if err != nil {
		return nil, err
	}
	return &message{shapes{}.of(schema.Root)}, nil
}

func (m *message) Kind() schemas.Kind { return schemas.Avro }

func (m *message) Select([]byte) (typed.Message, int, error) { return m, 0, nil }

func (m *message) Bind(target *typed.Target) typed.Binding {
	b := &binding{root: m.root, view: new(viewer).view(m.root, target), zone: time.UTC}
	if target != nil && target.Zone != nil {
		b.zone = target.Zone
	}
	b.plan = planRow(m.root, b.view, b.zone)
	if b.strip = target.NewStrip(); b.strip != nil {
		gather(b.plan, b.strip)
	}
	return b
}

type binding struct {
	root *shape
	view *view
	plan []step
	zone *time.Location
	// row is the current record's in the strips below strip.
	strip *columns.Strip
	row   int
	// padded has a copy of a short record, which lets its last strings be read as blocks too.
	padded [shortRecordBytes + 1 + columns.BlockBytes]byte
	reader
	// scratch takes the text of dropped values, and hashes the keys of a large map.
	scratch []byte
	hashes  []uint64
}

func (b *binding) Open() bool { return false }
