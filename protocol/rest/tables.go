package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"lakeward/broker"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/protocol/rest/internal/objects"
)

const keyBytesMax = 255

// stored is the answer to a request whose records are durable.
type stored struct {
	Records int `json:"records"`
	// Offset is the first record's, if there is one.
	Offset   *int64 `json:"offset,omitempty"`
	Replayed bool   `json:"replayed"`
	// Moment, as the next request's Lakeward-After, keeps the two in order on any nodes of a pool.
	Moment string `json:"moment,omitempty"`
}

func appendToTable(c *call) (any, error) {
	return c.storeObjects(entry.Reading{Format: entry.JSON})
}

// storeObjects stores a body's JSON objects as one batch. It ignores the content
// type, which is a form's from a bare curl -d.
func (c *call) storeObjects(reading entry.Reading) (stored, error) {
	key, err := idempotencyKey(c.Header)
	if err != nil {
		return stored{}, err
	}
	if err := c.broker.AwaitMoment(c.Context(), c.Header.Get("Lakeward-After"), time.Now().Add(budgetWait)); err != nil {
		return stored{}, err
	}
	lease, text, err := c.readBody(bodyBytesMax)
	if err != nil {
		return stored{}, err
	}
	var builder entry.Builder
	if err := c.build(&builder, lease, text); err != nil || builder.Count() == 0 {
		builder.Release()
		lease.Release()
		// The broker, which checks the name, never sees a request without records.
		return stored{}, cmp.Or(err, definitions.CheckName(c.topic))
	}
	records := builder.Count()
	lease.Adopt(builder.Release)

	request := c.request(lease, broker.Batch{Topic: c.topic, Data: builder.Batch(), Built: true, Reading: reading})
	var result broker.Result
	var replayed bool
	if answerBy := time.Now().Add(answerWait); key != "" {
		result, replayed = c.stream.ProduceOnce(c.Context(), request, key, answerBy)
	} else {
		result = c.stream.Produce(c.Context(), request).Wait(answerBy)[0]
	}
	return stored{records, &result.Offset, replayed, c.broker.Moment()}, result.Err
}

func (c *call) build(builder *entry.Builder, lease *broker.Lease, text []byte) (err error) {
	extend := func(moreBytes int) error { return lease.Extend(c.Context(), time.Now().Add(budgetWait), moreBytes) }
	if objects.IsUTF16(text) {
		if err := extend(2 * len(text)); err != nil {
			return err
		}
		if text, err = objects.FromUTF16(text); err != nil {
			return fmt.Errorf("%w: the body is not JSON: %w", errRequest, err)
		}
	}
	if len(bytes.TrimLeft(text, " \t\r\n\ufeff")) == 0 {
		return fmt.Errorf("%w: the body is empty; send a JSON object, an array of them, or JSON Lines", errRequest)
	}
	// Only records under about 100 bytes need more for their framing.
	roomBytes := entry.BatchBytes(1, len(text)+len(text)/8)
	builder.Grow(roomBytes)
	err = objects.Split(text, func(object []byte) error {
		if builder.Size()+entry.BatchBytes(1, len(object)) > roomBytes {
			if err := extend(roomBytes); err != nil {
				return err
			}
			roomBytes *= 2
			builder.Grow(roomBytes - builder.Size())
		}
		if builder.AddValue(object); builder.Size() > bodyBytesMax {
			return fmt.Errorf("%w: with about 11 bytes added to each, the records have more than %d bytes, which is the limit; send smaller requests", broker.ErrTooLarge, bodyBytesMax)
		}
		return nil
	})
	if _, ok := errors.AsType[*objects.SyntaxError](err); ok {
		err = fmt.Errorf("%w: %w; send a JSON object, an array of them, or JSON Lines", errRequest, err)
	}
	return err
}

// idempotencyKey takes a key bare, or in the quotes that the IETF's draft asks for.
// An empty one is refused: it is an unset variable, and its sender counts on a key.
func idempotencyKey(header http.Header) (string, error) {
	values := header.Values("Idempotency-Key")
	if len(values) == 0 {
		return "", nil
	}
	key := values[0]
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = key[1 : len(key)-1]
	}
	if len(values) > 1 || key == "" || len(key) > keyBytesMax || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%w: give one Idempotency-Key, of 1 to %d printable ASCII characters", errRequest, keyBytesMax)
	}
	return key, nil
}
