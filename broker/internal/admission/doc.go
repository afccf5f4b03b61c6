// Package admission holds the broker's budgets: memory for requests from
// their first byte to their sync, memory for inflating batches, and room in the
// WAL.
//
// At a budget a caller waits until its deadline and is then refused. Nobody
// waits for a budget while holding part of the same one, so there is no
// deadlock, and room that comes back is used unaided.
package admission
