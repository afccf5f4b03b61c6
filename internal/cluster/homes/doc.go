// Package homes lets state follow its client from lane to lane: an idempotent
// producer's windows, a persistent stream, a topic's cursors, an idempotency key.
//
// At most one lane uses a unit of state at a time, and that lane has all that any
// other has done with it. A move may stop after any step, and be raced by others.
// Using a unit that is at home takes neither etcd nor another node. The package
// moves keys of the WAL's state, and does not know what they hold.
package homes
