package entry

import (
	"encoding/binary"
	"fmt"
	"unique"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/avro"
	"lakeward/internal/schemas/protobuf"
)

// SchemaBytesMax bounds a reading's schema, which each of its entries holds.
const SchemaBytesMax = 256 << 10

// Format is the format of a batch's values, as its door knows it.
type Format uint8

// The formats. Their numbers are stored.
const (
	// TopicFormat leaves the choice to the topic's settings.
	TopicFormat Format = iota
	JSON
	// Protobuf values are bare messages, and the schema is a serialized DescriptorProto.
	Protobuf
	// Avro values are bare data, and the schema is the writer's, as JSON.
	Avro
)

// String spells a format as a topic's settings do.
func (f Format) String() string {
	return [...]string{"auto", "json", "protobuf", "avro", "unknown"}[min(f, Avro+1)]
}

// HasSchema says whether a reading of the format brings one.
func (f Format) HasSchema() bool { return f == Protobuf || f == Avro }

// Reading is what a door knows of how a batch's values are read. The zero value
// leaves all to the topic's settings, as the Kafka door does.
type Reading struct {
	Format Format
	Schema string
	// EpochMicros says that values are written as Zerobus's clients write them: numbers
	// in timestamp columns are microseconds, and a variant may come as its JSON text.
	EpochMicros bool
}

// NewReading returns a reading for all of a stream's batches, or an ErrInvalid or
// ErrTooLarge that says what is wrong with the schema.
func NewReading(format Format, schema []byte, epochMicros bool) (Reading, error) {
	r := Reading{Format: format, EpochMicros: epochMicros}
	if err := checkReading(format, len(schema)); err != nil {
		return Reading{}, err
	}
	var err error
	switch r.Schema = string(schema); format {
	case Protobuf:
		_, err = protobuf.ParseMessage(schema)
	case Avro:
		_, err = avro.Parse(&schemas.Source{Kind: schemas.Avro, Text: r.Schema})
	case TopicFormat, JSON:
	}
	if err != nil {
		return Reading{}, schemaError{ErrInvalid, err.Error()}
	}
	return r, nil
}

// Check makes sure that an entry with the reading can be parsed. It does not look into the schema.
func (r *Reading) Check() error { return checkReading(r.Format, len(r.Schema)) }

func checkReading(format Format, schemaBytes int) error {
	switch {
	case format > Avro:
		return fmt.Errorf("%w: format %d is unknown", ErrInvalid, format)
	case format.HasSchema() && schemaBytes == 0:
		return schemaError{ErrInvalid, fmt.Sprintf("%s records need their schema; send it when the stream is opened", format)}
	case !format.HasSchema() && schemaBytes > 0:
		return schemaError{ErrInvalid, fmt.Sprintf("%s records take no schema; leave it out", format)}
	case schemaBytes > SchemaBytesMax:
		return schemaError{ErrTooLarge, fmt.Sprintf("the schema has %d bytes and the limit is %d; leave out what the records do not use", schemaBytes, SchemaBytesMax)}
	}
	return nil
}

// schemaError matches one of the package's errors without its text, which speaks of a batch.
type schemaError struct {
	kind error
	text string
}

func (e schemaError) Error() string { return e.text }
func (e schemaError) Unwrap() error { return e.kind }

const (
	// fixedReadingBytes covers format, flags and the schema's length.
	fixedReadingBytes = 1 + 1 + 4
	epochMicrosFlag   = 1
)

func (r *Reading) append(dst []byte) []byte {
	var flags byte
	if r.EpochMicros {
		flags = epochMicrosFlag
	}
	dst = binary.BigEndian.AppendUint32(append(dst, byte(r.Format), flags), uint32(len(r.Schema)))
	return append(dst, r.Schema...)
}

func cutReading(data []byte) (r Reading, rest []byte, ok bool) {
	if len(data) < fixedReadingBytes {
		return r, nil, false
	}
	r.Format, r.EpochMicros = Format(data[0]), data[1] == epochMicrosFlag
	size, rest := int(int32At(data, 2)), data[fixedReadingBytes:]
	if data[1] > epochMicrosFlag || size < 0 || size > len(rest) || checkReading(r.Format, size) != nil {
		return r, nil, false
	}
	if size > 0 {
		// A stream's entries share one copy, which also makes their readings quick to compare.
		r.Schema = unique.Make(string(rest[:size])).Value()
	}
	return r, rest[size:], true
}
