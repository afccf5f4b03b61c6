// Package jsonschema parses JSON Schemas, of drafts 4 to 2020-12, and judges their
// compatibility. A $ref reaches only the schema's registered references, never a
// file or the network. It does not validate records.
package jsonschema
