package lakewriter

import (
	"context"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/internal/tail"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/typed"
)

// Decoder returns a decoder for one tail of a topic. It follows changes of the topic's settings.
func (w *Writer) Decoder(topic string) tail.Decoder {
	return newViewer(w.compiler, func() config.Topic { return w.options.Settings(topic) })
}

func newViewer(c *compiler, settings func() config.Topic) *viewer {
	return &viewer{settings: settings, lookups: lookups{compiler: c}, keys: keyLookups{compiler: c}, keyAnswers: map[schemas.Ref]*schemas.Source{}}
}

type viewer struct {
	settings func() config.Topic
	lookups  lookups
	// missedKey is the key's schema that Resolve will ask keys for, and keyAnswers what it has heard.
	keys       keyLookups
	missedKey  *schemas.Ref
	keyAnswers map[schemas.Ref]*schemas.Source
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
		options.KeySchemas = v.findKey
		v.current, v.madeFor = decode.NewViewer(options), now
	}
	v.current.Begin(reading)
	return nil
}

func (v *viewer) Decode(r *entry.Record) (tail.Decoded, bool) {
	decoded := v.current.View(r)
	return decoded, v.missedKey == nil && !v.lookups.missed()
}

// findKey leaves the asking to Resolve, since a tail decodes on a turn and in memory that other consumers wait for.
func (v *viewer) findKey(ref schemas.Ref) (typed.Schema, error) {
	c := v.keys.compiler
	if c.registry == nil {
		return nil, errNoKeySchema
	}
	source, answered := v.keyAnswers[ref]
	if source == nil {
		source = c.registry.Known(ref)
	}
	if source != nil {
		return c.compile(source)
	}
	if !answered && v.missedKey == nil && !v.keys.declines(ref, time.Now()) {
		v.missedKey = new(ref)
	}
	return nil, errNoKeySchema
}

func (v *viewer) Resolve(ctx context.Context) error {
	if err := v.lookups.resolve(ctx); err != nil {
		return err
	}
	if ref := v.missedKey; ref != nil {
		v.missedKey, v.keyAnswers[*ref] = nil, v.keys.ask(*ref)
	}
	return nil
}

func (v *viewer) Forget() {
	v.lookups.forget()
	clear(v.keyAnswers)
}
