package entry

import "fmt"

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

// Reading is what a door knows of how a batch's values are read. The zero value
// leaves all to the topic's settings, as the Kafka door does.
type Reading struct {
	Format Format
	Schema string
	// EpochMicros says that numbers in timestamp columns are microseconds.
	EpochMicros bool
}

// NewReading returns a reading for all of a stream's batches, or an ErrInvalid
// that says what is wrong with the schema.
func NewReading(format Format, schema []byte, epochMicros bool) (Reading, error) {
	if needed := format == Protobuf || format == Avro; needed != (len(schema) > 0) {
		return Reading{}, fmt.Errorf("%w: Protobuf and Avro need a schema, and other formats take none", ErrInvalid)
	}
	return Reading{Format: format, Schema: string(schema), EpochMicros: epochMicros}, nil
}
