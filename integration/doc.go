// Package integration tests the built binary from outside: real Kafka clients
// write to it over loopback, and delta-rs, DuckDB and Polars read its tables.
// The tests import none of the product's packages. Those that need Java, Node.js, kcat or a mount
// namespace have the build tag interop. The benchmarks, which `make load` runs, hold
// the binary to its budgets.
package integration
