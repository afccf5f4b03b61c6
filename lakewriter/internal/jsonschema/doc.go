// Package jsonschema gives records that name a JSON Schema their columns. It does not
// validate them, which their serializer has done, and what a schema leaves open is
// left to inference.
package jsonschema
