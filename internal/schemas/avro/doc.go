// Package avro parses Avro schemas and judges their compatibility. It accepts what
// registries hold in practice: defaults that do not fit, invalid logical types and
// odd names change nothing about how a record is encoded. It reads no records.
package avro
