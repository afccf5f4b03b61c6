package lakewriter

import (
	"lakeward/internal/config"
	"lakeward/internal/delta"
)

// createdProperties are the properties of a new table.
func createdProperties(settings config.Topic) map[string]string {
	properties := retentionProperties(settings)
	properties[evolveProperty] = "true"
	return properties
}

// retentionProperties are those that a new rejected table has too. They are in the
// table, rather than read from the settings, so that other engines keep to them.
func retentionProperties(settings config.Topic) map[string]string {
	return delta.Retention{Files: settings.Upkeep.FileRetention, Log: settings.Upkeep.LogRetention}.Properties()
}
