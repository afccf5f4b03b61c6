package delta

import (
	"maps"
	"slices"
)

// Layout is all that decides, beside the schema, which rows a table takes and
// how its files hold them. It is shared and never changed.
type Layout struct {
	// Partitions names top-level columns as the schema does.
	Partitions []string
	Properties map[string]string
	// Mapped says that column mapping is on, by name or by id.
	Mapped bool
	// Clustering has the physical paths of the clustering columns, which must have statistics.
	Clustering [][]string
}

// Layout returns the table's layout, which is zero if it is absent.
func (t *Table) Layout() Layout {
	if t.now.metadata == nil {
		return Layout{}
	}
	return Layout{Partitions: slices.Clone(t.now.metadata.PartitionColumns), Properties: maps.Clone(t.now.properties)}
}
