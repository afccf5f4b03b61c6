// Package registry is the built-in schema registry, with Confluent's REST API.
//
// An id keeps its meaning for ever. It is derived from the schema, so even a
// registry that has lost everything gives it to no other; references are pinned
// by id; and deletion only hides a schema from the API, never from the tables.
// What is known is served without the lake, and any change needs it.
//
// The package knows nothing of records or tables. Package remote is the
// alternative to it: a registry that runs elsewhere.
package registry
