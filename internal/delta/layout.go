package delta

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Layout is all that decides, beside the schema, which rows a table takes and
// how its files hold them. It is shared and never changed.
type Layout struct {
	// Partitions names top-level columns as the schema does.
	Partitions []string
	Properties map[string]string
	// Mapped says that column mapping is on, by name or by id.
	Mapped bool
	// MaxColumnID is delta.columnMapping.maxColumnId. It rises with our own commits, so it is no part of a layout's identity.
	MaxColumnID int64
	// Clustering has the physical paths of the clustering columns, which must have statistics.
	Clustering [][]string
}

// Layout returns the table's layout, which is zero if it is absent.
func (t *Table) Layout() Layout { return t.now.layout() }

func (s *snapshot) layout() Layout {
	if s.metadata == nil {
		return Layout{}
	}
	clustering, _ := s.clustering() // The gate reports it.
	return Layout{
		Partitions: s.partitions(), Properties: maps.Clone(s.properties), Mapped: s.mapped(),
		MaxColumnID: int64(intProperty(s.properties, highestColumnIDProperty, 0, 0)),
		Clustering:  clustering,
	}
}

func (s *snapshot) mapped() bool {
	return s.protocol.has("columnMapping") && (s.says(columnMappingProperty, "name") || s.says(columnMappingProperty, "id"))
}

// column finds a top-level column, ignoring case.
func (s *snapshot) column(name string) (Field, bool) {
	i := slices.IndexFunc(valueOf(s.schema).Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return Field{}, false
	}
	return s.schema.Fields[i], true
}

// partitions spells the partition columns as the schema does.
func (s *snapshot) partitions() []string {
	names := slices.Clone(s.metadata.PartitionColumns)
	for i, name := range names {
		if field, found := s.column(name); found {
			names[i] = field.Name
		}
	}
	return names
}

// clustering reads Spark's paths, [["a","b"]], and the specification's ["a.b"].
func (s *snapshot) clustering() ([][]string, error) {
	d := s.domains["delta.clustering"]
	if d == nil || !s.protocol.has("clustering") {
		return nil, nil
	}
	var spark struct{ ClusteringColumns [][]string }
	if json.Unmarshal([]byte(d.Configuration), &spark) == nil {
		return spark.ClusteringColumns, nil
	}
	var specified struct{ ClusteringColumns []string }
	if json.Unmarshal([]byte(d.Configuration), &specified) != nil {
		return nil, unsupported(`writer feature "clustering" is not supported with the columns %.200q; set them again with CLUSTER BY`, d.Configuration)
	}
	var paths [][]string
	for _, name := range specified.ClusteringColumns {
		paths = append(paths, parseColumnList(name)...)
	}
	return paths, nil
}
