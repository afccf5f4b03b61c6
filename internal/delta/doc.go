// Package delta reads and appends to the log of a Delta table: schemas,
// statistics, commits and checkpoints. A range of a source is committed at most
// once, and a table whose rules an append might break is refused by name.
//
// The protocol's rules (schema, evolve, stats, action, gate, prepare, snapshot)
// do no I/O; the rest goes through a store.Store. The package knows nothing of
// records, the WAL or what is inside a data file.
package delta
