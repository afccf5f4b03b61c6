// Package store is the lake's storage: named, immutable objects with an atomic
// put-if-absent. A call that returns nil has made its effect durable. It knows
// nothing of Delta or Parquet.
package store
