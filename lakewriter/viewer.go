package lakewriter

import (
	"context"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/tail"
	"lakeward/lakewriter/internal/decode"
)

// Decoder returns a decoder for one tail of a topic. It follows changes of the topic's settings.
func (w *Writer) Decoder(topic string) tail.Decoder {
	return &viewer{settings: func() config.Topic { return w.options.Settings(topic) }, lookups: lookups{compiler: w.compiler}}
}

type viewer struct {
	settings func() config.Topic
	lookups  lookups
	// current was made for madeFor.
	current *decode.Viewer
	madeFor viewSettings
}

// viewSettings are those that change what a record is shown as.
type viewSettings struct {
	unframedSettings
	columns string
	unwrap  bool
}

func (v *viewer) Begin(reading entry.Reading) error {
	s := v.settings()
	if now := (viewSettings{unframedSettings{s.Schema, s.Message, s.Format}, s.Columns, s.UnwrapDebezium}); v.current == nil || now != v.madeFor {
		options, err := decodeOptions(s, delta.Layout{}, &v.lookups)
		if err != nil {
			return err
		}
		v.current, v.madeFor = decode.NewViewer(options), now
	}
	v.current.Begin(reading)
	return nil
}

func (v *viewer) Decode(r *entry.Record) (tail.Decoded, bool) {
	decoded := v.current.View(r)
	return decoded, !v.lookups.missed()
}

func (v *viewer) Resolve(ctx context.Context) error { return v.lookups.resolve(ctx) }

func (v *viewer) Forget() { v.lookups.forget() }
