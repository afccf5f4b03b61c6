package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/lakewriter/internal/decode"
)

// decodeOptions says how a topic's records are read into a table that has these properties.
func decodeOptions(settings config.Topic, properties map[string]string, l *lookups) (decode.Options, error) {
	unframed, err := loadUnframed(settings)
	return decode.Options{
		Format:   settings.Format,
		Timezone: settings.Timezone,
		Evolve:   settings.Evolve || properties[evolveProperty] == "true",
		Schemas:  l.find,
		Unframed: unframed,
	}, err
}
