package catalog

import (
	"regexp"
	"slices"
	"strings"

	"lakeward/internal/delta"
)

// dialect is a way to spell types in SQL.
type dialect struct {
	// field spells the name of a struct's field, if it can.
	field func(name string) (string, bool)
	// types has the spellings that differ from Delta's.
	types map[delta.Kind]string
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w{0,254}$`)

var (
	hiveDialect = dialect{
		field: func(name string) (string, bool) { return strings.ToLower(name), plainName.MatchString(name) },
		types: map[delta.Kind]string{
			delta.Byte: "tinyint", delta.Short: "smallint", delta.Integer: "int", delta.Long: "bigint",
			delta.TimestampNTZ: "timestamp", delta.Variant: "struct<value:binary,metadata:binary>", delta.Other: "",
		},
	}
	sparkDialect = dialect{
		field: func(name string) (string, bool) {
			if plainName.MatchString(name) {
				return name, true
			}
			return "`" + strings.ReplaceAll(name, "`", "``") + "`", true
		},
		types: map[delta.Kind]string{delta.Byte: "tinyint", delta.Short: "smallint", delta.Integer: "int", delta.Long: "bigint"},
	}
)

// spell reports whether the dialect has a spelling for the type.
func (d dialect) spell(t *delta.Type) (string, bool) {
	switch t.Kind {
	case delta.Array:
		element, ok := d.spell(t.Element)
		return "array<" + element + ">", ok
	case delta.Map:
		key, keyOK := d.spell(t.Key)
		value, ok := d.spell(t.Element)
		return "map<" + key + "," + value + ">", ok && keyOK
	case delta.Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			name, nameOK := d.field(f.Name)
			text, ok := d.spell(f.Type)
			if !ok || !nameOK {
				return "", false
			}
			fields[i] = name + ":" + text
		}
		return "struct<" + strings.Join(fields, ",") + ">", len(fields) > 0
	}
	if text, ok := d.types[t.Kind]; ok {
		return text, text != ""
	}
	return t.String(), true
}

// hiveColumn is a column as Hive Metastore and Glue list it.
type hiveColumn struct{ name, kind string }

// hiveColumns leaves out the entry's partition keys, and what Hive cannot spell: Spark would
// fail to load an entry with a type that it cannot parse, although it takes the columns from the log.
func hiveColumns(schema *delta.Type, typeBytesMax int, partitionKeys []string) []hiveColumn {
	var columns []hiveColumn
	for _, f := range schema.Fields {
		name, nameOK := hiveDialect.field(f.Name)
		kind, ok := hiveDialect.spell(f.Type)
		if ok && nameOK && len(kind) <= typeBytesMax && !slices.Contains(partitionKeys, name) {
			columns = append(columns, hiveColumn{name, kind})
		}
	}
	if len(columns) == 0 {
		return []hiveColumn{{"col", "array<string>"}} // what Spark and Trino write in place of columns
	}
	return columns
}
