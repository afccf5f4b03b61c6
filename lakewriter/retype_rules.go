package lakewriter

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/lakewriter/internal/partition"
	"lakeward/lakewriter/internal/rewrite"
)

// retyped is rewrite.Apply for a table, which refuses what its rules tie to a type.
func retyped(base *delta.Type, layout delta.Layout, changes []rewrite.Change) (*delta.Type, []rewrite.Change, error) {
	schema, applied, err := rewrite.Apply(base, changes)
	for i := 0; err == nil && i < len(applied); i++ {
		if tie := tiedBy(base, layout, applied[i].Path); tie != "" {
			err = fmt.Errorf("column %s keeps its type, as %s; copy the rows to a new table with another engine", repair.ColumnName(applied[i].Path), tie)
		}
	}
	if err != nil {
		return nil, nil, repair.Refuse(err)
	}
	return layout.Assign(base, schema), applied, nil
}

// typeBound has the field metadata that only makes sense with the type that the field has.
var typeBound = []struct{ keyPrefix, tie string }{
	{delta.GenerationKey, "it is a generated column"},
	{"delta.identity.", "it is an identity column"},
	{delta.DefaultKey, "it has a default"},
	{delta.WidthKey, "it has a CHAR or VARCHAR limit"},
	{"delta.typeChanges", `it has a history under the feature "typeWidening"`},
}

// tiedBy says what keeps a column from changing its type, if anything does.
func tiedBy(schema *delta.Type, layout delta.Layout, path []string) (tie string) {
	if slices.ContainsFunc(layout.Partitions, func(name string) bool { return strings.EqualFold(name, path[0]) }) {
		return "the table is partitioned by it"
	}
	for _, key := range slices.Sorted(maps.Keys(layout.Properties)) {
		if name, is := strings.CutPrefix(strings.ToLower(key), delta.ConstraintPrefix); is && mentions(layout.Properties[key], path) {
			return fmt.Sprintf("the CHECK constraint %q reads it", name)
		}
	}
	eachField(schema, nil, func(at []string, f delta.Field) {
		shared := min(len(at), len(path))
		related := slices.Equal(at[:shared], path[:shared])
		if related && len(at) >= len(path) && layout.Clusters(schema, at) {
			tie = "the table is clustered by it"
		}
		for key := range f.Metadata {
			for _, bound := range typeBound {
				if related && strings.HasPrefix(key, bound.keyPrefix) {
					tie = bound.tie
				}
			}
			text := func() string { text, _ := f.MetadataText(key); return text }
			switch {
			case key == delta.GenerationKey && mentions(text(), path), key == delta.OwnGenerationKey && partition.Reads(text(), path):
				tie = fmt.Sprintf("column %s is computed from it", repair.ColumnName(at))
			case key == delta.InvariantKey && mentions(text(), path):
				tie = fmt.Sprintf("the invariant of column %s reads it", repair.ColumnName(at))
			}
		}
	})
	return tie
}

// eachField visits fields at any depth, with their paths as a rewrite.Change has them.
func eachField(t *delta.Type, path []string, visit func([]string, delta.Field)) {
	if t.Element != nil {
		entry := "element"
		if t.Kind == delta.Map {
			entry = "value"
		}
		eachField(t.Element, append(slices.Clip(path), entry), visit)
	}
	for _, f := range t.Fields {
		at := append(slices.Clip(path), f.Name)
		visit(at, f)
		eachField(f.Type, at, visit)
	}
}

// mentions reports whether SQL has each name of a path as a word. It errs towards yes.
func mentions(sql string, path []string) bool {
	return !slices.ContainsFunc(path, func(name string) bool {
		word := regexp.QuoteMeta(strings.ReplaceAll(name, "`", "``"))
		found, err := regexp.MatchString(`(?i)(^|\W)`+word+`($|\W)`, sql)
		return err == nil && !found
	})
}
