package config

import (
	"time"

	"lakeward/internal/delta"
)

// Column is what the columns setting says of one field.
type Column struct {
	// Path has the keys that lead to the field in a record.
	Path []string
	// Type is nil if it is left to the writer's schema or to inference.
	Type *delta.Type
	// EpochUnit is the unit of numbers in a timestamp column, or 0 to go by their size.
	EpochUnit time.Duration
	Rename    string
	Drop      bool
	From      Source
}

// Name returns the name of the field's column.
func (c Column) Name() string {
	if c.Rename != "" {
		return c.Rename
	}
	return c.Path[len(c.Path)-1]
}

// Source is where a column's values come from.
type Source struct {
	Kind SourceKind
	// Path has the keys that lead to a field of the key, or the one name of a
	// header or of a field of _meta or of Debezium's envelope.
	Path []string
}

// SourceKind is a part of a record.
type SourceKind uint8

// The sources.
const (
	FromRecord SourceKind = iota
	FromKey
	FromHeader
	FromMeta
	FromEnvelope
)
