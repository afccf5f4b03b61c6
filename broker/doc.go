// Package broker is the acknowledgement path behind every door: it names
// streams, creates topics, admits and checks batches, drops repeats, appends to
// the WAL and says when that is durable.
//
// A batch is acknowledged only after its sync, a stream's batches are stored
// in the order given, and memory and disk stay within their budgets. The broker
// knows no wire protocol, reads no record's content, and waits for the lake
// only to create a topic or, in a pool, to claim an idempotency key.
//
// Only Lakeward's own node can set Options.Homes, which makes a broker one of a
// pool's. Without it Pooled is false, Moment is empty, AwaitMoment and
// CheckTransactions return nil, and nothing fails with ErrMoving or ErrPooled.
package broker
