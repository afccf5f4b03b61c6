package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/typed"
)

// decodeOptions says how a topic's records are read into a table that has this layout.
func decodeOptions(settings config.Topic, layout delta.Layout, l *lookups) (decode.Options, error) {
	columns, err := config.ParseColumns(settings.Columns)
	if err != nil {
		return decode.Options{}, err
	}
	unframed, err := loadUnframed(settings)
	return decode.Options{
		Format:         settings.Format,
		Timezone:       settings.Timezone,
		Evolve:         settings.Evolve || layout.Properties[evolveProperty] == "true",
		Layout:         layout,
		Schemas:        l.findKinded,
		KeySchemas:     (&keyLookups{compiler: l.compiler}).find,
		Known:          l.compiler.knows,
		StreamSchemas:  l.compiler.streams.compile,
		Unframed:       unframed,
		Columns:        decode.Rules(columns, settings.UnwrapDebezium),
		UnwrapDebezium: settings.UnwrapDebezium,
	}, err
}

func (c *compiler) knows(ref schemas.Ref) bool {
	return c.registry != nil && c.registry.Known(ref) != nil
}

// kinded is a schema with its language, so that a pinned format can refuse it.
type kinded struct {
	typed.Schema
	kind schemas.Kind
}

func (k kinded) Kind() schemas.Kind { return k.kind }

func (l *lookups) findKinded(ref schemas.Ref) (typed.Schema, error) {
	schema, err := l.find(ref)
	if err != nil {
		return nil, err
	}
	if source := l.compiler.registry.Known(ref); source != nil {
		return kinded{schema, source.Kind}, nil
	}
	return schema, nil
}
