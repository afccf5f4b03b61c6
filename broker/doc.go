// Package broker is the acknowledgement path behind every door: it names
// streams, creates topics, admits and checks batches, drops repeats, appends to
// the WAL and says when that is durable.
//
// A batch is acknowledged only after its sync, a stream's batches are stored
// in the order given, and memory and disk stay within their budgets. The broker
// knows no wire protocol, reads no record's content, and waits for the lake
// only to create a topic or, in a pool, to claim an idempotency key.
//
// A record's way starts at [Stream.Produce], in the produce files. The admin files
// manage topics, the consume files read them, and the cursors files keep positions
// for clients that have no producer id. The pool files matter only with
// Options.Homes, which makes a broker one of a pool's.
//
// It is not meant for embedding: [New] and [Broker.NewStream] take types that only
// this module can make. Its callers are the doors and internal/node.
package broker
