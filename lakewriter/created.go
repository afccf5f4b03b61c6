package lakewriter

import "lakeward/internal/config"

// createdProperties are the properties of a new table.
func createdProperties(config.Topic) map[string]string {
	return map[string]string{evolveProperty: "true"}
}
