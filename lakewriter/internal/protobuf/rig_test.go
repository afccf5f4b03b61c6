package protobuf

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/rules"
	"lakeward/lakewriter/internal/typed"
)

func sourceOf(text string) *schemas.Source {
	return &schemas.Source{Kind: schemas.Protobuf, Text: text}
}

func firstMessage(t testing.TB, text string) *message {
	t.Helper()
	s, err := compile(sourceOf(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return s.first
}

// way is a schema whose records take Fill, which it counts, or never do.
type way struct {
	message *message
	fast    bool
	filled  int
}

type wayBinding struct {
	typed.Binding
	*way
}

func (w *way) Select([]byte) (typed.Message, int, error) { return w, 0, nil }

func (w *way) Bind(target *typed.Target) typed.Binding { return wayBinding{w.message.Bind(target), w} }

func (b wayBinding) Fill(payload []byte) (slots int, ok bool) {
	if b.fast {
		if slots, ok = b.Binding.Fill(payload); ok {
			b.filled++
		}
	}
	return slots, ok
}

// rig gives each record to two real decoders, one for each way.
type rig struct {
	t             testing.TB
	way           *way
	fast, general *decode.Decoder
	// batched are another such pair, whose batch ends with the test, so that their strips fill.
	batched [2]*decode.Decoder
	// reading, if set, stands for the message, and records are then not framed.
	reading entry.Reading
}

func newRig(t testing.TB, m *message, table *delta.Type, settings *rules.Rule) *rig {
	decoder := func(w *way) *decode.Decoder {
		return decode.New(decode.Prepare(table, config.FormatAuto), decode.Options{
			Columns: settings, Schemas: func(schemas.Ref) (typed.Schema, error) { return w, nil },
			StreamSchemas: func(entry.Reading) (typed.Message, error) { return w, nil },
		})
	}
	fast := &way{message: m, fast: true}
	r := &rig{t, fast, decoder(fast), decoder(&way{message: m}), [2]*decode.Decoder{decoder(&way{message: m, fast: true}), decoder(&way{message: m})}, entry.Reading{}}
	t.Cleanup(func() {
		for _, d := range r.batched {
			d.EndBatch(&decode.Batch{})
		}
		r.compare(nil, r.batched[0], r.batched[1])
	})
	return r
}

// add fails unless both ways give the same. It says whether Fill took the record.
func (r *rig) add(payload []byte) (filled bool) {
	r.t.Helper()
	before := r.way.filled
	record := &entry.Record{Value: append([]byte{0, 0, 0, 0, 1}, payload...)}
	if r.reading.Format == entry.Protobuf {
		record.Value = payload
		for _, d := range append(r.batched[:], r.fast, r.general) {
			d.BeginBatch(&decode.Batch{Header: entry.Header{Reading: r.reading}})
		}
	}
	for _, d := range []*decode.Decoder{r.fast, r.general} {
		if d.Rows.Rows >= 3 {
			d.Reset()
		}
		d.Add(record, 0)
		d.EndBatch(&decode.Batch{})
	}
	if fast, general := r.fast.Verdict(), r.general.Verdict(); fast != general {
		r.t.Fatalf("%x: with Fill %q, without %q", payload, fast, general)
	}
	r.compare(payload, r.fast, r.general)
	for _, d := range r.batched {
		d.Add(record, 0)
	}
	return r.way.filled > before
}

func (r *rig) compare(payload []byte, with, without *decode.Decoder) {
	r.t.Helper()
	for i, fast := range with.Rows.Root.Leaves {
		if general := without.Rows.Root.Leaves[i]; !sameLeaf(fast, general) {
			r.t.Fatalf("%x:\nwith Fill %s\nwithout   %s", payload, showLeaf(fast), showLeaf(general))
		}
	}
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func sameLeaf(a, b *columns.Leaf) bool {
	return slices.Equal(a.Def, b.Def) && slices.Equal(a.Rep, b.Rep) && slices.Equal(a.Ints, b.Ints) &&
		slices.EqualFunc(a.Floats, b.Floats, sameFloat) && slices.Equal(a.Data, b.Data) && slices.Equal(a.Ends, b.Ends)
}

func showLeaf(l *columns.Leaf) string {
	return fmt.Sprintf("%v %s: def %v rep %v %v %v %q %v", l.Path, l.Type, l.Def, l.Rep, l.Ints, l.Floats, l.Data, l.Ends)
}

// dropRule is the columns setting that drops some of a row's keys.
func dropRule(keys ...string) *rules.Rule {
	var dropped []config.Column
	for _, key := range keys {
		dropped = append(dropped, config.Column{Path: []string{key}, Drop: true})
	}
	return rules.New(dropped)
}
