package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The keys of field metadata that put a rule on a table's rows.
const (
	InvariantKey  = "delta.invariants"
	GenerationKey = "delta.generationExpression"
	// OwnGenerationKey is GenerationKey for a column that other engines see as a plain one.
	OwnGenerationKey = "lakeward.generationExpression"
	DefaultKey       = "CURRENT_DEFAULT"
	WidthKey         = "__CHAR_VARCHAR_TYPE_STRING"

	identityPrefix    = "delta.identity."
	explicitInsertKey = identityPrefix + "allowExplicitInsert"
	collationsKey     = "__COLLATIONS"
)

// ConstraintPrefix starts the properties that hold CHECK constraints, in any case.
const ConstraintPrefix = "delta.constraints."

var ruleKeys = []string{InvariantKey, GenerationKey, OwnGenerationKey, DefaultKey, WidthKey, explicitInsertKey}

// IsIdentity says whether a field is an identity column.
func (f Field) IsIdentity() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(f.Metadata)), func(key string) bool { return strings.HasPrefix(key, identityPrefix) })
}

// SameRules says whether two schemas have the same rules in the fields of the same names.
func SameRules(t, u *Type) bool { return t == u || maps.Equal(t.rules(), u.rules()) }

func (t *Type) rules() map[string]string {
	rules := map[string]string{}
	_ = t.walkFields(nil, func(path []string, field Field) error { // it only collects
		for _, key := range ruleKeys {
			var value any // Writers escape the same text in different ways.
			if json.Unmarshal(field.Metadata[key], &value) == nil {
				rules[strings.Join(path, "\x00")+"\x00"+key] = fmt.Sprint(value)
			}
		}
		return nil
	})
	return rules
}

// checkRulesKept passes if the table has no rule that a range's rows were not held to.
// schema is what they were encoded with, and properties has the constraints that they passed.
func (s *snapshot) checkRulesKept(schema *Type, properties map[string]string) error {
	for key, text := range s.properties {
		if strings.HasPrefix(strings.ToLower(key), ConstraintPrefix) && properties[key] != text {
			return fmt.Errorf("its rows were not held to the CHECK constraint %q", key[len(ConstraintPrefix):])
		}
	}
	if s.schema != nil && !SameRules(s.schema, schema) {
		return errors.New("its rows were not held to the rules that the table's columns have now")
	}
	return nil
}
