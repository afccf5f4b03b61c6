package bench

import (
	"cmp"
	"fmt"
	"slices"
)

// Format is how a row is written. The binary ones are in Confluent's wire format.
type Format string

// The formats. A row has the same values in each.
const (
	JSON     Format = "json"
	Protobuf Format = "protobuf"
	Avro     Format = "avro"
)

// HeaderBytes is the length of what precedes the row in a record's value: a zero,
// the schema id and, for Protobuf, the index of the schema's first message.
func (f Format) HeaderBytes() int {
	switch f {
	case Protobuf:
		return 6
	case Avro:
		return 5
	default:
		return 0
	}
}

// Data says which rows to make.
type Data struct {
	Workload Workload
	// Format is JSON and Variant is Plain if empty.
	Format  Format
	Variant Variant
	Seed    uint64
}

func (d Data) withDefaults() Data {
	d.Format, d.Variant = cmp.Or(d.Format, JSON), cmp.Or(d.Variant, Plain)
	return d
}

func (d Data) check() error {
	switch d = d.withDefaults(); {
	case !slices.Contains([]Format{JSON, Protobuf, Avro}, d.Format):
		return fmt.Errorf("format %q is unknown; use json, protobuf or avro", d.Format)
	case !slices.Contains(Variants, d.Variant):
		return fmt.Errorf("variant %q is unknown; use plain, shuffled, missing, escapes or long", d.Variant)
	case d.Variant != Plain && d.Format != JSON:
		return fmt.Errorf("variant %s exists only as JSON; leave out the variant or the format", d.Variant)
	}
	return nil
}

// source returns a function whose result is valid until its next call.
func (d Data) source() func() *object {
	var row object
	fill, vary := d.Workload.source(d.Seed), d.Variant.newChange(d.Seed)
	return func() *object {
		row.reset()
		fill(&row)
		vary(&row)
		return &row
	}
}

// Generator returns the rows in their format, without its header.
func (d Data) Generator() Generator {
	next, write := d.source(), appendJSON
	switch d.Format {
	case Protobuf:
		write = appendProtobuf
	case Avro:
		write = newAvroEncoder()
	}
	return func(dst []byte) []byte { return write(dst, next()) }
}
