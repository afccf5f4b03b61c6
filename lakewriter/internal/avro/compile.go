// Package avro decodes records by their writer's schema.
package avro

import (
	"errors"

	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

// Compile returns an error whose text is fit for a rejected record's reason.
func Compile(*schemas.Source) (typed.Schema, error) { return nil, errors.ErrUnsupported }
