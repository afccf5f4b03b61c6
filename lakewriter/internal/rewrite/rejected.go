package rewrite

import (
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/decode"
)

// Identity tells a record from all others of its topic: its lane, its offset and,
// since a data directory can be restored or replaced, when it was ingested.
type Identity [3]int64

// Rejected is a row of a rejected table, as the record that it was.
type Rejected struct {
	Identity Identity
	Record   entry.Record
	// Batch lacks its reading, which Stamp stands for.
	Batch decode.Batch
	Stamp decode.Stamp
}

// A timestamp that _meta cannot hold is kept in the reason.
var timestampInReason = regexp.MustCompile(`; the record's timestamp (-?\d+) is out of range$`)

// EachRejected visits the rows of a buffer of decode.RejectedSchema. With kept, it
// copies there the rows for which visit returns true. A row that another writer
// left without its identity is not visited, and always kept.
func EachRejected(in, kept *columns.Buffer, visit func(*Rejected) (keep bool)) {
	cursors := in.Cursors()
	for range in.Rows {
		r, whole := readRejected(cursors)
		keep := !whole || visit(&r)
		for i := range cursors {
			if keep && kept != nil {
				cursors[i].Copy(kept.Root.Leaves[i], 0)
			} else {
				cursors[i].SkipRow()
			}
		}
		if keep && kept != nil {
			kept.Rows++
		}
	}
	in.Reset()
}

// readRejected does not move the cursors.
func readRejected(cursors []columns.Cursor) (r Rejected, whole bool) {
	const (
		stream = iota
		client
		principal
		lane
		offset
		ingested
		timestamp
		partition
		key
		headerKey
		headerValue
		_ // tombstone
		value
		reason
	)
	number := func(leaf int) (int64, bool) {
		if c := cursors[leaf]; c.Def() == c.Leaf.MaxDef {
			return c.Leaf.Ints[c.Value], true
		}
		return 0, false
	}
	for i, leaf := range [...]int{lane, offset, ingested} {
		if r.Identity[i], whole = number(leaf); !whole {
			return r, false
		}
	}
	r.Batch = decode.Batch{Lane: int32(r.Identity[0]), IngestedMicros: r.Identity[2]}
	r.Batch.Stream, _ = uuid.ParseBytes(bytesAt(cursors[stream])) // the decoder wrote it
	r.Batch.Client, r.Batch.Principal = string(bytesAt(cursors[client])), string(bytesAt(cursors[principal]))
	label, _ := number(partition)
	r.Batch.Partition = int32(label)

	millis := int64(-1)
	if micros, ok := number(timestamp); ok {
		millis = micros / 1000
	} else if match := timestampInReason.FindSubmatch(bytesAt(cursors[reason])); match != nil {
		millis, _ = strconv.ParseInt(string(match[1]), 10, 64) // the decoder wrote it
	}
	var headers []entry.RecordHeader
	keys, values := cursors[headerKey], cursors[headerValue]
	for more := keys.Def() == keys.Leaf.MaxDef; more; more = keys.Rep() > 0 {
		headers = append(headers, entry.RecordHeader{Key: string(bytesAt(keys)), Value: bytesAt(values)})
		keys.Skip()
		values.Skip()
	}
	if last := len(headers) - 1; last >= 0 && headers[last].Key == decode.StampHeader {
		if stamp, ok := decode.ParseStamp(headers[last].Value); ok {
			r.Stamp, headers = stamp, headers[:last]
		}
	}
	r.Record = entry.NewRecord(millis, bytesAt(cursors[key]), bytesAt(cursors[value]), headers...)
	return r, true
}

// bytesAt returns nil only for a null.
func bytesAt(c columns.Cursor) []byte {
	if c.Def() < c.Leaf.MaxDef {
		return nil
	}
	if value := c.Leaf.Value(c.Value); value != nil {
		return value
	}
	return []byte{}
}
