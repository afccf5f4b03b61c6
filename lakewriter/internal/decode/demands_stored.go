package decode

import (
	"fmt"
	"slices"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/expression"
	"lakeward/lakewriter/internal/naming"
)

// Enforce holds rows that were not made by a Decoder, such as mended ones, to their
// table's rules. It fills a generated column where that is null, and changes no other
// value. The rows must have all the table's columns, without Repeats. After an error
// they must not be stored.
func Enforce(rows *columns.Buffer, options Options) error {
	all := compileDemands(rows.Root, options.Layout, options.Timezone)
	if all == nil {
		return nil
	}
	if all.fault != nil {
		return all.fault
	}
	for _, m := range all.all {
		for i := range m.leaf.Ends {
			if text := m.leaf.Value(i); !m.takes(text) {
				return fmt.Errorf("a value of column %q %s", m.path, m.unfit(text))
			}
		}
	}
	for _, m := range all.generated {
		if err := all.regenerate(rows, m); err != nil {
			return err
		}
	}
	return all.eachRow(rows, func() error {
		if broken := all.broken(); broken != "" {
			return fmt.Errorf("a row %s", broken)
		}
		return nil
	})
}

func (all *demands) regenerate(rows *columns.Buffer, m *demand) error {
	filled := columns.Leaf{MaxDef: m.leaf.MaxDef, Storage: m.leaf.Storage, Type: m.leaf.Type}
	stored := reader{m.column, &columns.Cursor{Leaf: m.leaf}}
	err := all.eachRow(rows, func() error {
		v, problem := m.result(m.generator)
		if was := stored.read(); problem == "" && !was.Null && (v.Null || m.order(was, v) != 0) {
			problem = "is not the stored one; check the topic's timezone"
		}
		if problem != "" {
			return fmt.Errorf("in a row, the value of the generated column %q %s", m.path, problem)
		}
		putValue(&filled, v)
		stored.cursor.Skip()
		return nil
	})
	if err == nil {
		m.leaf.Def, m.leaf.Ints, m.leaf.Floats, m.leaf.Data, m.leaf.Ends = filled.Def, filled.Ints, filled.Floats, filled.Data, filled.Ends
	}
	return err
}

// eachRow makes each of a buffer's rows the one at hand.
func (all *demands) eachRow(rows *columns.Buffer, visit func() error) error {
	// Without _meta there is no telling when a row came.
	unknown := func() expression.Value { return expression.Value{Null: true} }
	ingested, timestamp, readers := unknown, unknown, all.readers
	if i := fieldIndex(rows.Root.Type, naming.Meta); i >= 0 {
		meta := rows.Root.Children[i].Children
		times := []*reader{{column: meta[metaIngestedAt]}, {column: meta[metaTimestamp]}}
		ingested, timestamp, readers = times[0].read, times[1].read, slices.Concat(readers, times)
	}
	for _, r := range readers {
		r.cursor = &columns.Cursor{Leaf: r.column.Leaves[0]}
	}
	for range rows.Rows {
		all.ingested, all.timestamp = ingested(), timestamp()
		if err := visit(); err != nil {
			return err
		}
		for _, r := range readers {
			r.cursor.SkipRow()
		}
	}
	return nil
}
