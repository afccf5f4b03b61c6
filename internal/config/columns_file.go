package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const columnsKey = "columns"

// columnsText turns the file's mapping of columns into the setting's one line.
func (f *file) columnsText(n *yaml.Node) (string, error) {
	var entries []string
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], follow(pair[1])
		said := value.Value
		switch {
		case value.Kind == yaml.MappingNode:
			var err error
			if said, err = f.clausesText(value); err != nil {
				return "", err
			}
		case isNull(value):
			said = ""
		}
		entry := quotePath(key.Value) + " " + said
		columns, err := ParseColumns(entry)
		if err != nil {
			return "", f.errorAt(key, "%v", err)
		}
		if len(columns) != 1 {
			return "", f.errorAt(key, "column %q: give each column a key of its own", key.Value)
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, ", "), nil
}

func (f *file) clausesText(n *yaml.Node) (string, error) {
	for pair := range slices.Chunk(n.Content, 2) {
		if key := pair[0]; n.Style == yaml.FlowStyle && strings.ContainsAny(key.Value, ")>") {
			return "", f.errorAt(key, `between braces, quote a type that has a comma, like {type: "decimal(10,2)"}`)
		}
	}
	values, _, err := f.mapping(n, clauses)
	if err != nil {
		return "", err
	}
	var parts []string
	for _, clause := range clauses {
		g, ok := values[clause]
		switch {
		case !ok:
		case clause == "drop":
			if drop, err := parseSwitch(g.text); err != nil {
				return "", g.refuse(err)
			} else if drop {
				parts = append(parts, clause)
			}
		case clause == "rename":
			parts = append(parts, "rename to", quoteName(g.text))
		case clause == "from":
			parts = append(parts, clause, quotePath(g.text))
		default:
			parts = append(parts, clause, g.text)
		}
	}
	return strings.Join(parts, " "), nil
}

// quotePath lets a path in the file have spaces and marks without a second pair of quotes.
func quotePath(path string) string {
	if strings.Contains(path, "`") {
		return path
	}
	names := strings.Split(strings.ReplaceAll(path, "[]", ""), ".")
	for i, name := range names {
		names[i] = quoteName(name)
	}
	return strings.Join(names, ".")
}
