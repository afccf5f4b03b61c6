package repair

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// ColumnName joins a path with dots. A name that holds a dot, or anything that a
// terminal would not show, is written as a quoted Go string.
func ColumnName(path []string) string {
	names := make([]string, len(path))
	for i, name := range path {
		names[i] = name
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == '.' || r == '"' || r == ' ' || !unicode.IsPrint(r) }) {
			names[i] = strconv.Quote(name)
		}
	}
	return strings.Join(names, ".")
}

// ParseColumn is the inverse of ColumnName.
func ParseColumn(text string) (path []string, err error) {
	for rest, more := strings.TrimSpace(text), true; more; {
		var name string
		if quoted, err := strconv.QuotedPrefix(rest); err == nil && rest[0] == '"' {
			name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			if rest, more = strings.CutPrefix(rest[len(quoted):], "."); !more && rest != "" {
				return nil, fmt.Errorf("column %q has text after a closing quote; write it like a.\"b.c\"", text)
			}
		} else if name, rest, more = strings.Cut(rest, "."); name == "" {
			return nil, fmt.Errorf("column %q has an empty name; write it like a.b", text)
		}
		path = append(path, name)
	}
	return path, nil
}

// Command returns the line, for a POSIX shell, that gives a column a type.
func Command(table string, c Change) string {
	flags := "--column " + shellWord(c.Column) + " --type " + shellWord(c.Type)
	if strings.HasPrefix(table, "-") {
		return "lakeward repair " + flags + " -- " + shellWord(table)
	}
	return "lakeward repair " + shellWord(table) + " " + flags
}

func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
