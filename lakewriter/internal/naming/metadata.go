package naming

import (
	"encoding/json"
	"maps"

	"lakeward/internal/delta"
)

// The keys of field metadata.
const (
	// originalKey holds a key which is not its column's name.
	originalKey = "lakeward.name"
	// AliasesKey lists other keys for the column.
	AliasesKey = "lakeward.aliases"
	// DeclaredKey says who chose the type of a column that was not inferred.
	DeclaredKey = "lakeward.declared"
	// RecordKeyKey is true for the column of decoded keys, which its name alone
	// would not tell from a record's own field.
	RecordKeyKey = "lakeward.key"
	// TimeOfDayKey is true for a column that was made for microseconds since midnight.
	TimeOfDayKey = "lakeward.time_of_day"
)

// The values of DeclaredKey.
const (
	BySchema   = "schema"
	BySettings = "settings"
)

func metadata[T any](f delta.Field, key string) (value T) {
	if raw := f.Metadata[key]; raw != nil {
		var parsed T
		if json.Unmarshal(raw, &parsed) == nil {
			return parsed
		}
	}
	return value
}

// With returns the field with one more entry of metadata.
func With[T string | bool | []string](f delta.Field, key string, value T) delta.Field {
	all := map[string]json.RawMessage{}
	maps.Copy(all, f.Metadata)
	all[key], _ = json.Marshal(value) // these types always marshal
	f.Metadata = all
	return f
}

// Key returns the key that a field stores. One that somebody has renamed goes by its new name.
func Key(f delta.Field) string {
	if key := metadata[*string](f, originalKey); key != nil && namedFor(f.Name, *key) {
		return *key
	}
	return f.Name
}

// Aliases returns a field's other keys.
func Aliases(f delta.Field) []string { return metadata[[]string](f, AliasesKey) }

// DeclaredBy returns who chose a field's type, or "" if nobody is known to have.
func DeclaredBy(f delta.Field) string { return metadata[string](f, DeclaredKey) }

// HoldsTimeOfDay says whether a column, or what its arrays and maps hold, was made for times of day.
func HoldsTimeOfDay(f delta.Field) bool { return metadata[bool](f, TimeOfDayKey) }

// HoldsRecordKey says whether a column is that of the decoded keys.
func HoldsRecordKey(f delta.Field) bool { return metadata[bool](f, RecordKeyKey) }
