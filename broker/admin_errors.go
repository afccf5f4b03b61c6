package broker

import (
	"errors"
	"fmt"
)

// Errors from the calls that manage topics match one of these, or one of those
// that Produce has.
var (
	ErrUnknownTopic = errors.New("no such topic")
	ErrTopicExists  = errors.New("it already exists")
	ErrPartitions   = errors.New("the number of partitions is not allowed")
	ErrConfig       = errors.New("a config is not allowed")
	// ErrRepeated is a topic that one call names twice.
	ErrRepeated = errors.New("the request names it more than once")
	// ErrUncommitted is a deletion, of a topic or of records, that could not put all records in the table.
	// They stay in the WAL, and the text says whether the topic is gone.
	ErrUncommitted = errors.New("some of its records are not in its table yet")
)

// unknownTopicError is also an ErrUnknownPartition, which is all that a producer needs to know.
type unknownTopicError struct{ name string }

func (e unknownTopicError) Error() string {
	return fmt.Sprintf("topic %.250q: %v; check the name, or create it first", e.name, ErrUnknownTopic)
}

func (unknownTopicError) Unwrap() []error { return []error{ErrUnknownTopic, ErrUnknownPartition} }
