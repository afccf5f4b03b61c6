// Package lakewriter moves WAL entries into Delta tables, exactly once.
//
// Each topic has a table, and each table runs three overlapping stages: prepare
// (decode a range of entries and write its Parquet), commit, and confirm (read
// the commit back, roll its rejected records forward, trim the WAL). The table's
// txn action alone says what is done, so after any failure the stages start over
// from it. The package knows nothing of clients or protocols.
//
// Files are named for their part. A record goes through attachment, table, session,
// prepare (with workers, schemas and spread), commit and confirm. The repair, retype
// and widen files mend stored rows, through rewriter; upkeep compacts and cleans;
// lanes is for a pool of nodes; and judge, preview and tail decode without writing.
//
// It is not meant for embedding: [Options] takes types that only this module can
// make, and the entries that it reads are in the format of internal/entry.
package lakewriter
