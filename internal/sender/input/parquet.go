package input

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"lakeward/internal/delta"
	"lakeward/internal/lakereader"
)

func (f *File) checkParquet(ctx context.Context) error {
	f.Records = 0
	file, err := readParquet(ctx, f.source.section(), func([]byte, int64) error {
		f.Records++
		return nil
	})
	if err != nil {
		return err
	}
	for _, column := range file.FinerThanMicroseconds() {
		f.notice("column %q has nanoseconds, and a timestamp column keeps microseconds; to keep them, declare it a string in the topic's columns", column)
	}
	if f.Records == 0 {
		f.notice("it has no records")
	}
	return nil
}

// readParquet puts each row in Kafka Connect's envelope. Plain JSON would make a
// new table's decimals doubles, its dates and binaries strings, and its maps structs.
func readParquet(ctx context.Context, data *io.SectionReader, emit Emit) (*lakereader.ParquetFile, error) {
	file, err := lakereader.OpenParquet(data, data.Size())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	schema, err := json.Marshal(connectSchemaOf(file.Type))
	if err != nil {
		return nil, err
	}
	record := fmt.Appendf(nil, `{"schema":%s,"payload":`, schema)
	for start, row := len(record), int64(1); ctx.Err() == nil; row++ {
		switch record, err = file.Next(record[:start], RecordBytesMax-1); {
		case errors.Is(err, io.EOF):
			return file, nil
		case err != nil:
			return nil, fmt.Errorf("row %d: %w", row, err)
		}
		record = append(record, '}')
		if err := emit(record, row); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

type connectSchema struct {
	Field      *string           `json:"field,omitempty"`
	Type       string            `json:"type"`
	Name       string            `json:"name,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Fields     []*connectSchema  `json:"fields,omitempty"`
	Items      *connectSchema    `json:"items,omitempty"`
	Keys       *connectSchema    `json:"keys,omitempty"`
	Values     *connectSchema    `json:"values,omitempty"`
}

var connectPrimitives = map[delta.Kind]connectSchema{
	delta.Boolean: {Type: "boolean"}, delta.Byte: {Type: "int8"}, delta.Short: {Type: "int16"}, delta.Integer: {Type: "int32"},
	delta.Long: {Type: "int64"}, delta.Float: {Type: "float"}, delta.Double: {Type: "double"}, delta.Binary: {Type: "bytes"},
	delta.String: {Type: "string"}, delta.Variant: {Type: "string"}, delta.Void: {Type: "string"},
	// The server takes these as text too, which has no unit to mistake.
	delta.Date:         {Type: "int32", Name: "io.debezium.time.Date"},
	delta.Timestamp:    {Type: "string", Name: "io.debezium.time.ZonedTimestamp"},
	delta.TimestampNTZ: {Type: "int64", Name: "io.debezium.time.MicroTimestamp"},
}

func connectSchemaOf(t *delta.Type) *connectSchema {
	switch t.Kind {
	case delta.Struct:
		s := &connectSchema{Type: "struct"}
		for _, f := range t.Fields {
			field := connectSchemaOf(f.Type)
			field.Field, s.Fields = &f.Name, append(s.Fields, field)
		}
		return s
	case delta.Array:
		return &connectSchema{Type: "array", Items: connectSchemaOf(t.Element)}
	case delta.Map:
		return &connectSchema{Type: "map", Keys: &connectSchema{Type: "string"}, Values: connectSchemaOf(t.Element)}
	case delta.Decimal:
		return &connectSchema{Type: "bytes", Name: "org.apache.kafka.connect.data.Decimal", Parameters: map[string]string{
			"scale": strconv.Itoa(t.Scale), "connect.decimal.precision": strconv.Itoa(t.Precision),
		}}
	}
	primitive := connectPrimitives[t.Kind]
	return &primitive
}
