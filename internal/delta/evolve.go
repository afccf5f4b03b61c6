package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// forbiddenInNames is what Spark refuses in a table without column mapping.
const forbiddenInNames = " ,;{}()=\n\t"

// fits checks that files written with the type file read correctly in a table
// of the type table. Readers match fields by physical name or id, and fill absent ones
// with null. A renamed column counts as gone, since records find it by another key.
func fits(file, table *Type) error {
	switch {
	case file == table:
		return nil
	case file == nil || table == nil || file.Kind != table.Kind:
	case file.Kind == Struct:
		return fieldsFit(file, table)
	case file.Kind == Array || file.Kind == Map:
		if file.ElementNullable && !table.ElementNullable {
			return errors.New("its elements may not be null")
		}
		return errors.Join(fits(file.Key, table.Key), fits(file.Element, table.Element))
	case file.Equal(table):
		return nil
	}
	return fmt.Errorf("%s cannot be read as %s", file, table)
}

// ReadsAs reports whether files written with t read correctly in a table of the given type.
func (t *Type) ReadsAs(table *Type) bool { return fits(t, table) == nil }

func fieldsFit(file, table *Type) error {
	unmatched := fieldsByName(file)
	for _, column := range table.Fields {
		field, written := unmatched[column.Name]
		delete(unmatched, column.Name)
		if !column.Nullable && (!written || field.Nullable) {
			return fmt.Errorf("column %q may not be null", column.Name)
		}
		if !written {
			continue
		}
		if !sameColumn(field, column) {
			return fmt.Errorf("column %q was replaced by another of its name", column.Name)
		}
		if err := fits(field.Type, column.Type); err != nil {
			return fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	for _, field := range file.Fields {
		if _, left := unmatched[field.Name]; left {
			return fmt.Errorf("column %q is gone", field.Name)
		}
	}
	return nil
}

func fieldsByName(t *Type) map[string]Field {
	fields := make(map[string]Field, len(t.Fields))
	for _, field := range t.Fields {
		fields[field.Name] = field
	}
	return fields
}

// extend returns current with the fields that wanted adds, given that
// fits(current, wanted). Fields that current has keep its metadata, which may
// be newer than wanted's: an outside writer's comment, for one.
func extend(current, wanted *Type) *Type {
	if current == nil || current == wanted {
		return wanted
	}
	extended := *current
	extended.Key = extend(current.Key, wanted.Key)
	extended.Element = extend(current.Element, wanted.Element)
	extended.Fields = nil
	existing := fieldsByName(current)
	for _, field := range wanted.Fields {
		if old, ok := existing[field.Name]; ok {
			field = Field{old.Name, extend(old.Type, field.Type), old.Nullable, withOwnKeys(old.Metadata, field.Metadata)}
		}
		extended.Fields = append(extended.Fields, field)
	}
	return &extended
}

// withOwnKeys returns current with those entries of wanted that only Lakeward writes.
func withOwnKeys(current, wanted map[string]json.RawMessage) map[string]json.RawMessage {
	for key, value := range wanted {
		if strings.HasPrefix(key, "lakeward.") && !bytes.Equal(current[key], value) {
			current = maps.Clone(orEmpty(current))
			current[key] = value
		}
	}
	return current
}

// checkAdditions checks that every reader accepts what t adds to base, which
// may be nil. What base has is its author's business.
func checkAdditions(base, t *Type) error {
	if t == nil || t == base {
		return nil
	}
	if base == nil {
		if t.Kind == Struct && len(t.Fields) == 0 {
			return errors.New("a struct needs at least one field")
		}
		base = new(Type)
	}
	existing, seen := fieldsByName(base), make(map[string]string, len(t.Fields))
	for _, field := range t.Fields {
		old, exists := existing[field.Name]
		if !exists && (field.Name == "" || strings.ContainsAny(field.Name, forbiddenInNames)) {
			return fmt.Errorf("column name %q is empty or has one of %q", field.Name, forbiddenInNames)
		}
		folded := strings.ToLower(field.Name)
		if other, taken := seen[folded]; taken {
			return fmt.Errorf("columns %q and %q have the same name, ignoring case", other, field.Name)
		}
		seen[folded] = field.Name
		if err := checkAdditions(old.Type, field.Type); err != nil {
			return fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return errors.Join(checkAdditions(base.Key, t.Key), checkAdditions(base.Element, t.Element))
}
