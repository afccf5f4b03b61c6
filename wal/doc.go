// Package wal is the ordered, durable log between the broker and the
// lakewriter. It is stored in Pebble, with the data of large entries in bulk files beside it.
//
// An append adds entries to topics and changes opaque state, all or nothing.
// Its receipt is good only after the sync, and readers see nothing beyond the
// durable watermark. After an I/O error nothing more is acknowledged, and the
// directory is left as a crash at that moment would have left it.
//
// An entry that is trimmed has left the backlog, and is retained until it expires.
//
// An entry can be held back: it takes its offsets at once, and is read only if
// and when its hold is released. Other entries neither wait for it nor stay for it.
// Only Scan, which goes by offsets, shows it earlier.
//
// With a replica, that takes the place of the sync, and the directory is only a copy.
//
// The package knows bytes and offsets, and nothing of Kafka or Delta. Its API has no
// internal type, so another program can embed it.
package wal
