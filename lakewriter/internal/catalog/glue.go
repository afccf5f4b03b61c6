package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
)

const glueTypeBytesMax = 131_072

// glueInputKeys are the members of a table that UpdateTable takes. It erases those that it is not given.
var glueInputKeys = []string{
	"Name", "Description", "Owner", "LastAccessTime", "LastAnalyzedTime", "Retention", "StorageDescriptor",
	"PartitionKeys", "ViewOriginalText", "ViewExpandedText", "TableType", "Parameters",
}

func (g *glue) get(ctx context.Context, name Name) (entry, error) {
	answer, err := g.call(ctx, "GetTable", name, map[string]any{"DatabaseName": name.Schema, "Name": name.Table})
	if err != nil {
		return entry{}, err
	}
	table := member[object](answer, "Table")
	if table.text("Name") == "" {
		return entry{}, errNoTable
	}
	storage := member[object](table, "StorageDescriptor")
	e := hiveEntry(table.text("TableType"), storage.text("Location"),
		member[map[string]string](table, "Parameters"), member[map[string]string](member[object](storage, "SerdeInfo"), "Parameters"))
	e.update = func(ctx context.Context, wanted Table) error { return g.update(ctx, name, table, wanted) }
	return e, nil
}

func (g *glue) ensureSchema(ctx context.Context, name Name) error {
	_, err := g.call(ctx, "GetDatabase", name, map[string]any{"Name": name.Schema})
	if errors.Is(err, ErrMissing) {
		_, err = g.call(ctx, "CreateDatabase", name, map[string]any{"DatabaseInput": map[string]any{"Name": name.Schema}})
	}
	return err
}

func (g *glue) create(ctx context.Context, name Name, t Table) error {
	location := hadoopLocation(t.Location, "s3") // Athena takes no other.
	_, err := g.call(ctx, "CreateTable", name, map[string]any{"DatabaseName": name.Schema, "TableInput": map[string]any{
		"Name": name.Table, "TableType": externalType, "Parameters": hiveParameters(t.Topic), "PartitionKeys": []any{},
		"StorageDescriptor": map[string]any{
			"Columns": glueColumns(hiveColumns(t.Schema, glueTypeBytesMax, nil), nil), "Location": location,
			"InputFormat": inputFormat, "OutputFormat": outputFormat, "NumberOfBuckets": -1,
			"SerdeInfo": map[string]any{"SerializationLibrary": serde, "Parameters": map[string]string{"path": location}},
		},
	}})
	return err
}

// glueColumns keeps the comments and parameters that the columns had.
func glueColumns(columns []hiveColumn, old map[string]object) []object {
	listed := make([]object, len(columns))
	for i, c := range columns {
		listed[i] = object{}
		maps.Copy(listed[i], old[c.name])
		listed[i].set("Name", c.name)
		listed[i].set("Type", c.kind)
	}
	return listed
}

func (g *glue) update(ctx context.Context, name Name, table object, t Table) error {
	storage, old := member[object](table, "StorageDescriptor"), map[string]object{}
	var has []hiveColumn
	for _, column := range member[[]object](storage, "Columns") {
		has, old[column.text("Name")] = append(has, hiveColumn{column.text("Name"), column.text("Type")}), column
	}
	var keys []string
	for _, key := range member[[]object](table, "PartitionKeys") {
		keys = append(keys, key.text("Name"))
	}
	wanted := hiveColumns(t.Schema, glueTypeBytesMax, keys)
	// A resource link shows its target's columns, and an update would cut it loose.
	if slices.Equal(has, wanted) || member[object](table, "TargetTable") != nil {
		return nil
	}
	storage.set("Columns", glueColumns(wanted, old))
	table.set("StorageDescriptor", storage)
	// Archived versions count against a quota of the account.
	input := map[string]any{"DatabaseName": name.Schema, "TableInput": table.only(glueInputKeys...), "SkipArchive": true}
	if version := table.text("VersionId"); version != "" {
		input["VersionId"] = version // Someone's change since the reading fails this one, which is tried again.
	}
	_, err := g.call(ctx, "UpdateTable", name, input)
	return err
}
