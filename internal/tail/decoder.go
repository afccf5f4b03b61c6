package tail

import (
	"context"

	"lakeward/internal/entry"
)

// Decoder reads one topic's records by the rules of its table. One goroutine uses it at a time.
type Decoder interface {
	// Begin comes before a batch's records. It fails if the topic's settings cannot be used.
	Begin(entry.Reading) error
	// Decode waits for no schema. Once one is missing it returns false, for
	// later records too, and notes what they lack until Resolve is called.
	Decode(*entry.Record) (Decoded, bool)
	// Resolve asks the registry for what was missing. It fails if the records should wait.
	Resolve(context.Context) error
	// Forget drops Resolve's refusals, which later records must not inherit.
	Forget()
}

// Decoded is a record's key and value. It is valid until the decoder's next use.
type Decoded struct {
	// Key and Value are compact JSON, or nil where the record's bytes stand for themselves.
	Key, Value []byte
	Tombstone  bool
	// Dropped says that the topic's settings keep some of the value from being shown,
	// or all of it if Value is nil.
	Dropped bool
	// Fault says why the value cannot be decoded.
	Fault string
}
