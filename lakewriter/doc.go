// Package lakewriter moves WAL entries into Delta tables, exactly once.
//
// Each topic has a table, and each table runs three overlapping stages: prepare
// (decode a range of entries and write its Parquet), commit, and confirm (read
// the commit back, roll its rejected records forward, trim the WAL). The table's
// txn action alone says what is done, so after any failure the stages start over
// from it. The package knows nothing of clients or protocols.
package lakewriter
