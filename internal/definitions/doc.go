// Package definitions keeps what must outlive a node's disk: which topics
// exist, with their ids, partition counts and configs, and which were deleted
// (Catalog); and the records of the schema registry (Ledger).
//
// The lake holds each as a put-if-absent log, and the WAL's state holds a copy.
// Opening and looking up use only the copy and never wait for the lake;
// any change needs it. Whatever is newer on one side is copied to the other,
// so either may be wiped, replaced or restored from a backup.
//
// The package knows nothing of producers' records, tables or what a schema means.
package definitions
