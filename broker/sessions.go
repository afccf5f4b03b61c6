package broker

import (
	"context"
	"strings"

	"lakeward/wal"
)

const sessionKeyPrefix = "b/session/"

// SessionChange sets a key of the state that a door keeps of its clients' sessions,
// or with a nil Value removes it. The door bounds that state and gives it meaning.
type SessionChange struct {
	Key   string
	Value []byte
}

// SessionState visits the durable state in the order of its keys. The value is valid during the visit.
func (b *Broker) SessionState(visit func(key string, value []byte) error) error {
	return b.log.State([]byte(sessionKeyPrefix), func(key, value []byte) error {
		return visit(strings.TrimPrefix(string(key), sessionKeyPrefix), value)
	})
}

// ChangeSessions appends changes. Its result waits until they, and all that
// was appended before them, are durable, or fails with ErrOutcomeUnknown.
func (b *Broker) ChangeSessions(changes []SessionChange) (wait func(context.Context) error) {
	receipt := b.log.Append(func(tx *wal.Tx) { changeSessions(tx, changes) })
	return func(ctx context.Context) error {
		if receipt.Wait(ctx) != nil {
			return ErrOutcomeUnknown
		}
		return nil
	}
}

// ProduceInSession is Produce, and makes the changes in the append that stores the request, if one does.
func (s *Stream) ProduceInSession(ctx context.Context, r Request, changes []SessionChange) *Ack {
	r.alongside = func(tx *wal.Tx, _ int64) {
		changeSessions(tx, changes)
		changes = nil
	}
	return s.Produce(ctx, r)
}

func changeSessions(tx *wal.Tx, changes []SessionChange) {
	var key []byte
	for _, c := range changes {
		if key = append(append(key[:0], sessionKeyPrefix...), c.Key...); c.Value == nil {
			tx.Delete(key)
		} else {
			tx.Set(key, c.Value)
		}
	}
}
