package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/decode"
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
