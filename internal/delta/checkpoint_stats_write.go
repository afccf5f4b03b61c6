package delta

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

const (
	statsAsJSONProperty   = "delta.checkpoint.writeStatsAsJson"
	statsAsStructProperty = "delta.checkpoint.writeStatsAsStruct"
)

var plainCheckpointSchema = parquet.SchemaOf(action{})

// typedColumn is a column that a checkpoint has beside an add's text: a value of
// a type, or a struct of such columns.
type typedColumn struct {
	name     string
	leaf     *Type
	children []typedColumn
}

// typedRows turns actions into rows that also have partitionValues_parsed and stats_parsed.
type typedRows struct {
	schema *parquet.Schema
	// partitions has no children if the table has none, or their type has no certain reading.
	partitions, stats typedColumn
	// last is the add's last plain column, stats, which the typed ones follow or replace.
	last      int
	keepsJSON bool
	plain     parquet.Row
}

// newTypedRows returns nil if the table wants its statistics as JSON alone.
func newTypedRows(s *snapshot) *typedRows {
	r := &typedRows{keepsJSON: !s.says(statsAsJSONProperty, "false")}
	if s.says(statsAsStructProperty, "false") || r.keepsJSON && !s.says(statsAsStructProperty, "true") {
		return nil
	}
	r.partitions, r.stats = s.typedPartitions(), s.typedStats()
	stats, _ := plainCheckpointSchema.Lookup("add", "stats")
	r.last = stats.ColumnIndex

	actions := slices.Clone(plainCheckpointSchema.Fields())
	at := slices.IndexFunc(actions, func(f parquet.Field) bool { return f.Name() == "add" })
	fields := slices.DeleteFunc(slices.Clone(actions[at].Fields()), func(f parquet.Field) bool { return f.Name() == "stats" && !r.keepsJSON })
	if len(r.partitions.children) > 0 {
		fields = append(fields, r.partitions.field())
	}
	actions[at] = namedNode{parquet.Optional(groupOf(append(fields, r.stats.field()))), "add"}
	r.schema = parquet.NewSchema(plainCheckpointSchema.Name(), groupOf(actions))
	return r
}

func (s *snapshot) typedPartitions() typedColumn {
	group := typedColumn{name: "partitionValues_parsed"}
	for _, name := range s.metadata.PartitionColumns {
		field, found := s.column(name)
		// A timestamp without a zone is in its reader's, and a wrong value here would hide rows.
		if !found || field.Type.Kind == Timestamp || typedNode(field.Type) == nil {
			return typedColumn{}
		}
		group.children = append(group.children, typedColumn{name: Layout{Mapped: s.mapped()}.PhysicalName(field), leaf: field.Type})
	}
	return group
}

// typedStats has the columns for which our own files would get statistics.
func (s *snapshot) typedStats() typedColumn {
	layout, count := s.layout(), &Type{Kind: Long}
	var sample struct{ NullCount map[string]any }
	_ = json.Unmarshal([]byte(layout.Stats(s.schema, 0, statsColumnsOf(s.schema, nil))), &sample) // It is our own JSON.

	bounds := typedFields(layout, s.schema, sample.NullCount, func(t *Type) *Type {
		if t.Kind == Boolean || typedNode(t) == nil {
			return nil
		}
		return t
	})
	nulls := typedFields(layout, s.schema, sample.NullCount, func(*Type) *Type { return count })
	group := typedColumn{name: parsedStatsColumn, children: []typedColumn{{name: "numRecords", leaf: count}}}
	if len(bounds) > 0 {
		group.children = append(group.children, typedColumn{name: "minValues", children: bounds}, typedColumn{name: "maxValues", children: bounds})
	}
	if len(nulls) > 0 {
		group.children = append(group.children, typedColumn{name: "nullCount", children: nulls})
	}
	if s.protocol.has("deletionVectors") {
		group.children = append(group.children, typedColumn{name: "tightBounds", leaf: &Type{Kind: Boolean}})
	}
	return group
}

func statsColumnsOf(t *Type, path []string) (columns []ColumnStats) {
	for _, field := range t.Fields {
		path := append(slices.Clip(path), field.Name)
		if field.Type.Kind == Struct {
			columns = append(columns, statsColumnsOf(field.Type, path)...)
		} else if !isVoid(field.Type) {
			columns = append(columns, ColumnStats{Path: path, Type: field.Type})
		}
	}
	return columns
}

// typedFields returns the fields of t that wanted names, with the types that leaf gives them.
func typedFields(layout Layout, t *Type, wanted map[string]any, leaf func(*Type) *Type) (columns []typedColumn) {
	for _, field := range t.Fields {
		column := typedColumn{name: layout.PhysicalName(field)}
		switch inner := wanted[column.name].(type) {
		case nil:
		case map[string]any:
			column.children = typedFields(layout, field.Type, inner, leaf)
		default:
			column.leaf = leaf(field.Type)
		}
		if column.leaf != nil || len(column.children) > 0 {
			columns = append(columns, column)
		}
	}
	return columns
}

func (c typedColumn) field() parquet.Field {
	if c.leaf != nil {
		return namedNode{parquet.Optional(typedNode(c.leaf)), c.name}
	}
	fields := make([]parquet.Field, len(c.children))
	for i, child := range c.children {
		fields[i] = child.field()
	}
	return namedNode{parquet.Optional(groupOf(fields)), c.name}
}

func (r *typedRows) row(a action) (parquet.Row, error) {
	typed, err := r.typedValues(a.Add)
	if err != nil {
		return nil, err
	}
	r.plain = plainCheckpointSchema.Deconstruct(r.plain[:0], a)
	row, shift := make(parquet.Row, 0, len(r.plain)+len(typed)), 0
	for _, value := range r.plain {
		column := value.Column()
		if column != r.last || r.keepsJSON {
			row = append(row, value.Level(value.RepetitionLevel(), value.DefinitionLevel(), column+shift))
		} else {
			shift--
		}
		for i := 0; column == r.last && i < len(typed); i++ {
			shift++
			row = append(row, typed[i].Level(0, typed[i].DefinitionLevel(), column+shift))
		}
	}
	return row, nil
}

// typedValues returns a value for each typed column. A statistic that cannot be read is null, which only costs speed.
func (r *typedRows) typedValues(file *add) ([]parquet.Value, error) {
	if file == nil {
		return r.stats.appendValues(r.partitions.appendValues(nil, nil, 0), nil, 0), nil
	}
	partitions := map[string]any{}
	for _, column := range r.partitions.children {
		if text := valueOf(file.PartitionValues[column.name]); text != "" {
			if _, ok := typedValue(column.leaf, text); !ok {
				return nil, fmt.Errorf("file %s has the partition value %.100q, which is no %s", file.Path, text, column.leaf)
			}
			partitions[column.name] = text
		}
	}
	var stats any
	decoder := json.NewDecoder(strings.NewReader(valueOf(file.Stats)))
	decoder.UseNumber()
	_ = decoder.Decode(&stats)
	return r.stats.appendValues(r.partitions.appendValues(nil, partitions, 1), stats, 1), nil
}

// appendValues takes decoded JSON, and the definition level of the column's parent.
func (c typedColumn) appendValues(values []parquet.Value, source any, level int) []parquet.Value {
	object, isObject := source.(map[string]any)
	if c.leaf == nil {
		if isObject {
			level++
		}
		for _, child := range c.children {
			values = child.appendValues(values, object[child.name], level)
		}
		return values
	}
	if _, isText := source.(string); isText || source != nil && !isObject && c.leaf.Kind != String {
		if value, ok := typedValue(c.leaf, fmt.Sprint(source)); ok {
			return append(values, value.Level(0, level+1, 0))
		}
	}
	return append(values, parquet.NullValue().Level(0, level, 0))
}

// orderedGroup keeps its fields in order, where parquet.Group sorts them.
type orderedGroup struct {
	parquet.Node
	fields []parquet.Field
}

func groupOf(fields []parquet.Field) parquet.Node { return orderedGroup{parquet.Group{}, fields} }

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// namedNode is a field of a schema that is only written as rows.
type namedNode struct {
	parquet.Node
	name string
}

func (n namedNode) Name() string                      { return n.name }
func (n namedNode) Value(reflect.Value) reflect.Value { return reflect.Value{} }
