// Package idempotency remembers, for a day, which requests have been stored under
// a key of their client's choosing.
//
// The keys are in the WAL and not in memory. Each is stored in the same append as
// its batch, and none is forgotten early: a full table takes no more.
package idempotency
