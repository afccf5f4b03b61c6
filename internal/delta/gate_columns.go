package delta

import (
	"maps"
	"slices"
	"strings"
)

// columnRules maps the start of a field metadata key to the rule it switches on.
var columnRules = []struct{ keyPrefix, name string }{
	{"delta.invariants", `writer feature "invariants"`},
	{"delta.generationExpression", `writer feature "generatedColumns"`},
	{"delta.identity.", `writer feature "identityColumns"`},
	{"CURRENT_DEFAULT", `writer feature "allowColumnDefaults"`},
	{"__CHAR_VARCHAR_TYPE_STRING", "a CHAR or VARCHAR limit"},
	{"__COLLATIONS", `writer feature "collations"`},
}

// checkRowRules passes if whoever encodes the files can keep the table's
// constraints and the rules of its columns.
func (s *snapshot) checkRowRules() error {
	for _, property := range slices.Sorted(maps.Keys(s.properties)) {
		if name, ok := strings.CutPrefix(strings.ToLower(property), "delta.constraints."); ok {
			return unsupported(`writer feature "checkConstraints" is not supported; drop the constraint %q`, name)
		}
	}
	return s.schema.walkFields(nil, checkColumnRules)
}

func checkColumnRules(path []string, field Field) error {
	for _, rule := range columnRules {
		for key := range field.Metadata {
			if strings.HasPrefix(key, rule.keyPrefix) {
				return unsupported("%s is not supported; remove it from column %q", rule.name, strings.Join(path, "."))
			}
		}
	}
	return nil
}
