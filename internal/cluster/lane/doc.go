// Package lane keeps a WAL in the lake, so that an acknowledgement means "in the
// object store" and any node can go on with the log.
//
// A lane is one log across all its owners. Each owner claims an epoch, seals the
// earlier ones, rebuilds a local copy, and then puts each group of appends as the next
// numbered segment. The lane's content is a snapshot and then, epoch by epoch, the
// segments from the floor up to the first seal. No owner acknowledges past a seal.
//
// All of that rests on put-if-absent. The package knows nothing of etcd or leases,
// which only say who should claim, and nothing of what the log holds.
package lane
