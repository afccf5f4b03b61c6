package decode

import (
	"fmt"
	"slices"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/infer"
	"lakeward/lakewriter/internal/naming"

	"lakeward/internal/config"
)

func nullable(name string, kind delta.Kind) delta.Field {
	return delta.Field{Name: name, Type: &delta.Type{Kind: kind}, Nullable: true}
}

func structOf(fields ...delta.Field) *delta.Type {
	return &delta.Type{Kind: delta.Struct, Fields: fields}
}

// The leaves of _meta, in the order of metaField.
const (
	metaStream = iota
	metaClient
	metaPrincipal
	metaLane
	metaOffset
	metaIngestedAt
	metaTimestamp
	metaPartition
	metaKey
	metaHeaderKey
	metaHeaderValue
	metaTombstone
	metaLeaves
)

var (
	rescuedField = nullable(naming.Rescued, delta.String)
	metaField    = delta.Field{Name: naming.Meta, Nullable: true, Type: structOf(
		nullable("stream", delta.String),
		nullable("client", delta.String),
		nullable("principal", delta.String),
		nullable("lane", delta.Integer),
		nullable("offset", delta.Long),
		nullable("ingested_at", delta.Timestamp),
		nullable("timestamp", delta.Timestamp),
		nullable("partition", delta.Integer),
		nullable("key", delta.Binary),
		delta.Field{Name: "headers", Nullable: true, Type: &delta.Type{
			Kind:            delta.Array,
			Element:         structOf(nullable("key", delta.String), nullable("value", delta.Binary)),
			ElementNullable: true,
		}},
		nullable("tombstone", delta.Boolean),
	)}
)

// RejectedSchema is the schema of every rejected table.
var RejectedSchema = structOf(metaField, nullable("value", delta.Binary), nullable("reason", delta.String))

func fieldIndex(schema *delta.Type, name string) int {
	return slices.IndexFunc(schema.Fields, func(f delta.Field) bool { return naming.Fold(f.Name) == name })
}

// Prepare returns the schema with the columns that a table which we may evolve
// has before any record is read. A nil schema is a table that does not exist yet.
func Prepare(schema *delta.Type, format config.Format) *delta.Type {
	if schema == nil {
		schema = structOf()
	}
	for _, system := range []delta.Field{rescuedField, metaField} {
		if fieldIndex(schema, system.Name) < 0 {
			schema = structOf(append(slices.Clone(schema.Fields), system)...)
		}
	}
	switch format {
	case config.FormatText:
		return infer.WithColumn(schema, naming.Text, delta.String)
	case config.FormatBytes:
		return infer.WithColumn(schema, naming.Bytes, delta.Binary)
	default:
		return schema
	}
}

// Check returns an error if a schema uses a system column's name for something else.
func Check(schema *delta.Type) error {
	for _, system := range []delta.Field{rescuedField, metaField} {
		i := fieldIndex(schema, system.Name)
		if i >= 0 && (!schema.Fields[i].Nullable || !schema.Fields[i].Type.Equal(system.Type)) {
			return fmt.Errorf("column %q has a name that Lakeward reserves for a nullable %s; rename it or give it that type",
				schema.Fields[i].Name, system.Type)
		}
	}
	return nil
}
