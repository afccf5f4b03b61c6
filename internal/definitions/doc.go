// Package definitions keeps what must outlive a node's disk: which topics
// exist, with their ids and partition counts.
//
// The lake holds them as a put-if-absent log, and the WAL's state holds a copy.
// Opening and looking up use only the copy and never wait for the lake;
// creating a topic needs it. Whatever one side lacks is copied from the other,
// so either may be wiped or replaced.
//
// The package knows nothing of records or tables.
package definitions
