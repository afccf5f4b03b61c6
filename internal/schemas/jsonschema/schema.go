// Package jsonschema parses schemas and judges their compatibility.
package jsonschema

import (
	"errors"

	"lakeward/internal/schemas"
)

// Schema is a parsed schema. It is shared and never changed.
type Schema struct{}

// Parse returns an error whose text is fit for whoever registers the schema.
func Parse(*schemas.Source) (*Schema, error) { return nil, errors.ErrUnsupported }

// Normal returns a text that is equal for two schemas which differ only in layout.
func (s *Schema) Normal() string { return "" }

// CanRead returns the reasons why s cannot read all that was written with writer.
func (s *Schema) CanRead(*Schema) []string { return nil }
