package naming

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"lakeward/internal/delta"
)

// The columns that Lakeward names itself.
const (
	Rescued = "_rescued"
	Meta    = "_meta"
	Text    = "_text"
	Bytes   = "_bytes"
	// Value holds the messages that are not structs.
	Value = "value"
	// RecordKey holds decoded keys.
	RecordKey = "_key"
)

// PathBytesMax bounds the keys that lead to a new column, together. Each row
// group's footer repeats the path of every leaf.
const PathBytesMax = 1024

// IsSystem says whether a top-level name is one that records cannot fill.
func IsSystem(name string) bool {
	folded := Fold(name)
	return folded == Rescued || folded == Meta
}

// AppendFold appends the form in which keys are compared.
func AppendFold(dst, key []byte) []byte {
	for len(key) > 0 {
		r, size := utf8.DecodeRune(key)
		dst, key = utf8.AppendRune(dst, unicode.ToLower(r)), key[size:]
	}
	return dst
}

// Fold is AppendFold for a string.
func Fold(key string) string { return string(AppendFold(nil, []byte(key))) }

// clashForm is equal for two names that some engine takes for the same column.
// Java and Rust fold more letters than Fold does: the dotless and dotted i, the
// final sigma, the sharp s.
func clashForm(name string) string {
	name = strings.ToLower(strings.ToUpper(name))
	return strings.ReplaceAll(strings.ReplaceAll(name, "\u0307", ""), "ß", "ss")
}

func allowed(key string) string {
	if key == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(",;{}()=", r) {
			return '_'
		}
		return r
	}, key)
}

// Assign turns the added fields' names, which are keys, into legal names that
// differ from each other and from the existing fields'. root says that they are
// a table's own columns.
func Assign(existing, added []delta.Field, root bool) {
	// A change data feed, which can be turned on at any time, adds these three.
	taken := map[string]bool{"_change_type": root, "_commit_version": root, "_commit_timestamp": root}
	for _, f := range existing {
		taken[clashForm(f.Name)] = true
	}
	// A key that is legal as it stands has the first claim to its name.
	var renamed []*delta.Field
	for i := range added {
		f := &added[i]
		if form := clashForm(f.Name); allowed(f.Name) == f.Name && !taken[form] {
			taken[form] = true
		} else {
			renamed = append(renamed, f)
		}
	}
	for _, f := range renamed {
		base := allowed(f.Name)
		*f = With(*f, originalKey, f.Name)
		f.Name = base
		for n := 2; taken[clashForm(f.Name)]; n++ {
			f.Name = base + "_" + strconv.Itoa(n)
		}
		taken[clashForm(f.Name)] = true
	}
}

// namedFor says whether Assign could have given a key this name.
func namedFor(name, key string) bool {
	suffix, ok := strings.CutPrefix(Fold(name), Fold(allowed(key)))
	return ok && (suffix == "" || len(suffix) > 1 && strings.TrimRight(suffix, "0123456789") == "_")
}
