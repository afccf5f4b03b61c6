// Package txn coordinates transactions: it keeps each transactional id's
// producer, fences its earlier ones, and ends transactions.
//
// A transaction's batches are holds in the WAL, owned by its producer id. The
// append that records a commit releases them in all topics, and the one that
// records an abort drops them, so there is no state in between to recover from.
package txn
