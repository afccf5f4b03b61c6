// Package integration tests the built binary from outside: real Kafka clients
// write to it over loopback, and delta-rs, DuckDB and Polars read its tables.
// The tests import none of the product's packages. Those that need kcat have the
// build tag interop.
package integration
