package broker

import (
	"context"
	"errors"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
)

// locatingWaitMax is how long a client that has nothing else to do is kept waiting for the catalog.
const locatingWaitMax = time.Second

// locating waits until ctx ends for the location of a new topic's table, which is
// empty for one in the topic's lake.
type locating func(ctx context.Context) (string, error)

func (b *Broker) looksUp(topic string) bool {
	return b.options.Locate != nil && b.topics.OperatorSettings(topic).Catalog.Mode == config.CatalogLookUp
}

// locate starts finding a new topic's table. The caller has checked the principal's rights.
func (b *Broker) locate(topic string) locating {
	if !b.looksUp(topic) || definitions.CheckName(topic) != nil {
		return func(context.Context) (string, error) { return "", nil }
	}
	wait := b.options.Locate(topic)
	return func(ctx context.Context) (string, error) {
		location, err := wait(ctx)
		switch {
		case errors.Is(err, definitions.ErrUnlisted):
			err = unlistedError{err}
		case errors.Is(err, definitions.ErrUnfit):
			err = unfitError{err}
		}
		return location, err
	}
}

// unlistedError is an unknown topic that cannot be created.
type unlistedError struct{ error }

func (e unlistedError) Unwrap() []error {
	return []error{e.error, ErrUnknownTopic, ErrUnknownPartition}
}

// unfitError is an ErrTopicName to doors, as that is the final refusal that all clients know.
type unfitError struct{ error }

func (e unfitError) Unwrap() []error { return []error{e.error, ErrTopicName} }
