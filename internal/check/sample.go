package check

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/delta"
	"lakeward/internal/lakereader"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/lakewriter"
)

const (
	rescuedColumn = "_rescued"
	metaColumn    = "_meta"
)

// Preview is what would become of a sample.
type Preview struct {
	Table   string    `json:"table"`
	Exists  bool      `json:"exists"`
	Added   []Column  `json:"added_columns"`
	Records []Outcome `json:"records"`
}

// Column is a field that is reached through structs alone.
type Column struct {
	Name string `json:"column"`
	Type string `json:"type"`
}

// Outcome is what would become of one record.
type Outcome struct {
	Line int `json:"line"`
	// Rejected is the reason, if it would be.
	Rejected string  `json:"rejected,omitempty"`
	Values   []Value `json:"values,omitempty"`
	// Rescued is by JSON Pointer.
	Rescued map[string]json.RawMessage `json:"rescued,omitempty"`
}

// Value is what a column would hold, as `lakeward cat` prints it. Nulls are left out.
type Value struct {
	Column
	Stored json.RawMessage `json:"stored"`
}

// Sample writes records to a table in memory, as a commit to the topic's table
// would, and reads them back.
func Sample(ctx context.Context, c *config.Config, topic string, sample io.Reader) (*Preview, error) {
	if err := definitions.CheckName(topic); err != nil {
		return nil, err
	}
	settings := c.Topic(topic)
	records, err := readSample(sample, settings.Format)
	if err != nil {
		return nil, fmt.Errorf("the sample: %w", err)
	}
	lake, err := definitions.Located(ctx, c.Defaults.Lake, topic, settings, lakes.Open)
	if err != nil {
		return nil, err
	}
	current, err := delta.Open(ctx, lake, topic)
	if err != nil {
		return nil, err
	}
	p := &Preview{Table: topic, Exists: current.Version() >= 0, Added: []Column{}}
	var values [][]byte
	for _, r := range records {
		values, p.Records = append(values, r.value), append(p.Records, Outcome{Line: r.line})
	}
	scratch := store.Local(vfs.NewMem(), "/preview")
	if err := lakewriter.Preview(ctx, current, topic, settings, values, scratch); err != nil {
		return nil, err
	}
	if err := p.readRejected(ctx, scratch); err != nil {
		return nil, err
	}
	return p, p.readRows(ctx, scratch, current.Schema())
}

func (p *Preview) readRejected(ctx context.Context, scratch store.Store) error {
	table, err := lakereader.Open(ctx, scratch, p.Table+rejectedSuffix)
	if err != nil {
		return err
	}
	return table.Rows(ctx, lakereader.Options{Unordered: true}, func(text []byte) error {
		var row struct {
			Meta   struct{ Offset int } `json:"_meta"`
			Reason string
		}
		err := json.Unmarshal(text, &row)
		p.Records[row.Meta.Offset].Rejected = row.Reason
		return err
	})
}

func (p *Preview) readRows(ctx context.Context, scratch store.Store, before *delta.Type) error {
	table, err := lakereader.Open(ctx, scratch, p.Table)
	if err != nil {
		return err
	}
	p.noteAdded("", before, table.Schema())
	next := 0
	return table.Rows(ctx, lakereader.Options{Unordered: true, OmitMeta: true}, func(row []byte) error {
		for p.Records[next].Rejected != "" {
			next++
		}
		next++
		return p.Records[next-1].read("", table.Schema(), row)
	})
}

// noteAdded takes a nil before as a struct without fields.
func (p *Preview) noteAdded(prefix string, before, after *delta.Type) {
	for _, f := range after.Fields {
		var old *delta.Type
		if before != nil {
			if i := slices.IndexFunc(before.Fields, func(g delta.Field) bool { return g.Name == f.Name }); i >= 0 {
				old = before.Fields[i].Type
			}
		}
		switch name := prefix + f.Name; {
		case name == metaColumn && old == nil:
			p.Added = append(p.Added, Column{name, "struct"})
		case f.Type.Kind == delta.Struct:
			p.noteAdded(name+".", old, f.Type)
		case old == nil || !old.Equal(f.Type):
			p.Added = append(p.Added, Column{name, f.Type.String()})
		}
	}
}

func (o *Outcome) read(prefix string, t *delta.Type, object []byte) error {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(object, &fields)
	for _, f := range t.Fields {
		switch name, value := prefix+f.Name, fields[f.Name]; {
		case err != nil, value == nil, string(value) == "null":
		case name == rescuedColumn:
			var text string
			if err = json.Unmarshal(value, &text); err == nil {
				err = json.Unmarshal([]byte(text), &o.Rescued)
			}
		case f.Type.Kind == delta.Struct:
			err = o.read(name+".", f.Type, value)
		default:
			o.Values = append(o.Values, Value{Column{name, f.Type.String()}, value})
		}
	}
	return err
}
