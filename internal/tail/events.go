package tail

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"

	"lakeward/internal/entry"
	"lakeward/internal/terminal"
)

// ContentType is that of a tail.
const ContentType = "text/event-stream"

// KeepAlive is the longest that a healthy tail is silent.
const KeepAlive = 15 * time.Second

// The names of the events that are not records.
const (
	// StartEvent is the first, with a Start.
	StartEvent = "start"
	// PositionEvent moves the id over offsets that hold no record to show.
	PositionEvent = "position"
	// EndEvent is the last of a tail that has reached its until.
	EndEvent = "end"
	// StopEvent is the last of a tail that cannot go on, with a refusal's code and error.
	StopEvent = "stop"
)

// Start says where a tail begins, and what the topic holds.
type Start struct {
	Offset int64 `json:"offset"`
	First  int64 `json:"first"`
	End    int64 `json:"end"`
	// Shortened says that the tail was asked to start at a time, or a count of
	// offsets back, and retention may have passed that.
	Shortened bool `json:"shortened,omitempty"`
}

// AppendEvent appends an event that is not a record. It has no id if at is nil.
func AppendEvent(dst []byte, name string, data any, at *Position) []byte {
	text, _ := json.Marshal(data) // Events hold only strings and integers.
	dst = terminal.Append(append(dst, "event: "+name+"\ndata: "...), text)
	if at == nil {
		return append(dst, "\n\n"...)
	}
	return appendID(dst, *at)
}

// appendID ends an event. The id is last, so no client takes it from an event that was cut off.
func appendID(dst []byte, at Position) []byte {
	return append(at.Append(append(dst, "\nid: "...)), "\n\n"...)
}

// Record is all that a tail shows of a record.
type Record struct {
	// After is the position that follows it.
	After     Position
	Partition int32
	Sent      *entry.Record
	Decoded
}

// AppendRecord appends a record's event. Whatever the record holds, its data is one line of JSON.
func AppendRecord(dst []byte, r *Record) []byte {
	dst = strconv.AppendInt(append(dst, `data: {"offset":`...), r.After.Next-1, 10)
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = appendTime(append(dst, `,"ingested_at":`...), time.UnixMicro(r.After.IngestedMicros))
	dst = appendTimestamp(append(dst, `,"timestamp":`...), r.Sent.TimestampMillis)
	if r.Key != nil {
		dst = terminal.Append(append(dst, `,"key":`...), r.Key)
	} else {
		dst = appendBytes(append(dst, ','), "key", r.Sent.Key)
	}
	dst = append(dst, `,"headers":[`...)
	for key, value := range r.Sent.Headers() {
		if dst[len(dst)-1] != '[' {
			dst = append(dst, ',')
		}
		dst = appendBytes(append(dst, '{'), "key", key)
		dst = append(appendBytes(append(dst, ','), "value", value), '}')
	}
	switch dst = append(dst, "],"...); {
	case r.Value != nil:
		dst = terminal.Append(append(dst, `"value":`...), r.Value)
	case r.Tombstone:
		dst = append(dst, `"value":null,"tombstone":true`...)
	case r.Dropped:
		dst = append(dst, `"value":null`...)
	default:
		dst = appendBase64(dst, "value", r.Sent.Value)
	}
	if r.Dropped {
		dst = append(dst, `,"dropped":true`...)
	}
	if r.Fault != "" {
		dst = appendText(append(dst, `,"error":`...), []byte(r.Fault))
	}
	return appendID(append(dst, '}'), r.After)
}

func appendTime(dst []byte, at time.Time) []byte {
	return append(at.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

// appendTimestamp leaves as a number what lies outside the years 1 to 9999.
func appendTimestamp(dst []byte, millis int64) []byte {
	const firstMillis, lastMillis = -62_135_596_800_000, 253_402_300_799_999
	switch {
	case millis == -1:
		return append(dst, "null"...)
	case millis < firstMillis || millis > lastMillis:
		return strconv.AppendInt(dst, millis, 10)
	}
	return appendTime(dst, time.UnixMilli(millis))
}

// appendBytes appends a member. Bytes with a zero are no text, though a binary number's are often UTF-8.
func appendBytes(dst []byte, name string, value []byte) []byte {
	if !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0 {
		return appendBase64(dst, name, value)
	}
	if dst = append(append(append(dst, '"'), name...), `":`...); value == nil {
		return append(dst, "null"...)
	}
	return appendText(dst, value)
}

func appendBase64(dst []byte, name string, value []byte) []byte {
	dst = append(append(append(dst, '"'), name...), `_base64":"`...)
	return append(base64.StdEncoding.AppendEncode(dst, value), '"')
}

func appendText(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		i := bytes.IndexAny(text, `"\`)
		if i < 0 {
			return append(terminal.Append(dst, text), '"')
		}
		dst, text = append(terminal.Append(dst, text[:i]), '\\', text[i]), text[i+1:]
	}
}
