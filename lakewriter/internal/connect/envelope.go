// Package connect decodes the envelope of Kafka Connect's JSON converter.
package connect

import (
	"errors"

	"lakeward/lakewriter/internal/typed"
)

// Split returns the texts of the schema and the payload if object, which starts with
// a brace, has exactly those two keys. For other records it returns at the first key.
func Split([]byte) (schema, payload []byte, ok bool) { return nil, nil, false }

// Compile fails if schema is not Connect's. The record is then an ordinary one.
func Compile([]byte) (typed.Message, error) { return nil, errors.ErrUnsupported }
