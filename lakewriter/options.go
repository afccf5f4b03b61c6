package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/typed"
)

// decodeOptions says how a topic's records are read into a table that has these properties.
func decodeOptions(settings config.Topic, properties map[string]string, l *lookups) (decode.Options, error) {
	unframed, err := loadUnframed(settings)
	return decode.Options{
		Format:   settings.Format,
		Timezone: settings.Timezone,
		Evolve:   settings.Evolve || properties[evolveProperty] == "true",
		Schemas:  l.findKinded,
		Unframed: unframed,
	}, err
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
