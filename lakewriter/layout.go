package lakewriter

import (
	"maps"
	"slices"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/delta"
)

// evolveProperty marks the tables that Lakeward created, whose schema it may change.
const evolveProperty = "lakeward.evolve"

// createdLayout is the decodingLayout of a table that does not exist yet.
func createdLayout(settings config.Topic) delta.Layout {
	return forDecoding(delta.Layout{Partitions: createdPartitions(settings), Properties: createdProperties(settings)})
}

func decodingLayout(table *delta.Table) delta.Layout { return forDecoding(table.Layout()) }

// forDecoding keeps the properties that decide what a range's files and statistics hold.
func forDecoding(l delta.Layout) delta.Layout {
	maps.DeleteFunc(l.Properties, func(key, _ string) bool {
		lower := strings.ToLower(key)
		return key != evolveProperty && lower != "delta.columnmapping.mode" &&
			!strings.HasPrefix(lower, "delta.dataskipping") && !strings.HasPrefix(lower, "delta.constraints.")
	})
	return l
}

func sameLayout(a, b delta.Layout) bool {
	return a.Mapped == b.Mapped && slices.Equal(a.Partitions, b.Partitions) && maps.Equal(a.Properties, b.Properties) &&
		slices.EqualFunc(a.Clustering, b.Clustering, slices.Equal)
}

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
