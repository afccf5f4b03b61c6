// Package producers decides whether an idempotent producer's batch is new, a
// repeat or out of order, and issues producer ids.
//
// Its state changes in the same WAL append as the entries that it describes,
// so the two agree after any crash, and trimming does not touch it. It knows
// nothing of a batch but its sequence numbers.
package producers
