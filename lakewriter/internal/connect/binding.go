package connect

import (
	"bytes"
	"errors"
	"fmt"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/jsonscan"
	"lakeward/lakewriter/internal/typed"
)

type message struct {
	shape *Shape
	open  bool
}

// NewMessage returns the type of JSON records of a shape. If it is open, the keys that
// the shape lacks earn columns by inference.
func NewMessage(shape *Shape, open bool) typed.Message { return &message{shape, open} }

// Bind leaves an open shape alone: a JSON Schema's string may well be base64.
func (m *message) Bind(t *typed.Target) typed.Binding {
	if !m.open {
		m = &message{shape: m.shape.against(t)}
	}
	return &binding{message: m}
}

// binding rewrites one record at a time.
type binding struct {
	*message
	scan jsonscan.Scanner
	out  []byte
	// outMax is the length of out at which the record has grown too large.
	outMax int
	// seen has a run of marks for each open struct that has defaults.
	seen                   []bool
	text, folded, unscaled []byte
}

func (b *binding) Type() *delta.Type { return b.shape.Type() }

func (b *binding) Open() bool { return b.open }

// Fill takes nothing: for JSON, the general path is the fast one.
func (b *binding) Fill([]byte) (int, bool) { return 0, false }

// Verbatim says that AppendJSON would only check the payload and copy it.
func (b *binding) Verbatim() bool { return !b.shape.rewrites() }

func (b *binding) AppendJSON(dst, payload []byte) ([]byte, error) {
	b.scan.Data, b.out, b.outMax, b.seen = payload, dst, len(dst)+typed.JSONBytesMax, b.seen[:0]
	start := len(payload) - len(bytes.TrimPrefix(payload, []byte("\ufeff")))
	end := jsonscan.Space(payload, b.value(b.shape, jsonscan.Space(payload, start), 0))
	out := b.out
	b.scan.Data, b.out = nil, nil
	switch {
	case len(out) > b.outMax:
		return dst, fmt.Errorf("with its defaults and decimals written out, the record takes more than %d bytes", typed.JSONBytesMax)
	case end == failed:
		return dst, errors.New(b.scan.Fault())
	case end < len(payload):
		return dst, fmt.Errorf("text after the JSON value at byte %d", end)
	}
	return out, nil
}
