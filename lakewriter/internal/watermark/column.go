package watermark

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
)

// Column is where the rows of one schema have their event time.
type Column struct {
	// fields has the index of the field at each depth.
	fields []int
	// zone is set if the column holds a wall clock's readings.
	zone *time.Location
}

// Find follows a path of columns' names or records' keys, in any case. Its error
// ends with the way out. zone is that of a timestamp_ntz.
func Find(table string, schema *delta.Type, path []string, zone *time.Location) (*Column, error) {
	c, t := &Column{}, schema
	var names []string
	for _, name := range path {
		if t.Kind == delta.Array || t.Kind == delta.Map {
			return nil, fmt.Errorf("column %s is an array or a map, and a row has only one event time; choose a timestamp outside it", repair.ColumnName(names))
		}
		i := fieldIndex(t, name)
		if i < 0 {
			return nil, fmt.Errorf("the table has no column %s; send that field, or choose another", repair.ColumnName(path))
		}
		c.fields, names, t = append(c.fields, i), append(names, t.Fields[i].Name), t.Fields[i].Type
	}
	switch kind := t.Kind; {
	case kind == delta.Timestamp:
	case kind == delta.TimestampNTZ:
		c.zone = zone
	case (kind == delta.Long || kind == delta.Double || kind == delta.String) && !naming.IsSystem(names[0]):
		return nil, fmt.Errorf("column %s has the type %s, not timestamp; choose another, or convert it with: %s", repair.ColumnName(names), t,
			repair.Command(table, repair.Change{Column: repair.ColumnName(names), Type: "timestamp"}))
	default:
		return nil, fmt.Errorf("column %s has the type %.60s, not timestamp; choose another", repair.ColumnName(names), t)
	}
	return c, nil
}

func fieldIndex(t *delta.Type, name string) int {
	if i := slices.IndexFunc(t.Fields, func(f delta.Field) bool { return naming.Fold(naming.Key(f)) == naming.Fold(name) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Fields, func(f delta.Field) bool { return strings.EqualFold(f.Name, name) })
}

// None stands for the event time of a row that has none.
const None = math.MinInt64

// Read appends the event time of each row of a settled buffer.
func (c *Column) Read(times []int64, rows *columns.Buffer) []int64 {
	node := rows.Root
	for _, i := range c.fields {
		node = node.Children[i]
	}
	for cursor := (columns.Cursor{Leaf: node.Leaves[0]}); cursor.Slot < rows.Rows; cursor.Skip() {
		if cursor.Def() < cursor.Leaf.MaxDef {
			times = append(times, None)
		} else {
			times = append(times, c.millis(cursor.Leaf.Ints[cursor.Value]))
		}
	}
	return times
}

// millis returns the instant of a stored value, rounded down.
func (c *Column) millis(micros int64) int64 {
	if c.zone != nil && c.zone != time.UTC {
		wall := time.UnixMicro(micros).UTC()
		year, month, day := wall.Date()
		hour, minute, second := wall.Clock()
		return time.Date(year, month, day, hour, minute, second, wall.Nanosecond(), c.zone).UnixMilli()
	}
	if micros < 0 {
		micros -= 999
	}
	return micros / 1000
}
