package delta

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// At these versions a table lists its features; below them they are implied.
	featureReaderVersion = 3
	featureWriterVersion = 7

	columnMappingProperty = "delta.columnMapping.mode"
)

// support says what Lakeward can do with a table that lists a feature.
type support uint8

const (
	canRead       support = 1 << iota // replay its log
	canCheckpoint                     // keep all of its state in a checkpoint
	canAppend                         // append, unless checkWritable finds it in use
	canAll        = canRead | canCheckpoint | canAppend
)

// features leaves out what is not supported at all, known or not.
var features = map[string]support{
	"appendOnly":          canAll,
	"invariants":          canAll,
	"checkConstraints":    canAll,
	"changeDataFeed":      canAll,
	"generatedColumns":    canAll,
	"columnMapping":       canAll,
	"identityColumns":     canAll,
	"vacuumProtocolCheck": canAll,

	"deletionVectors": canRead | canCheckpoint,
	"timestampNtz":    canRead | canCheckpoint,
	"domainMetadata":  canCheckpoint,
	"rowTracking":     canCheckpoint,
	"clustering":      canCheckpoint,

	"typeWidening":             canRead,
	"typeWidening-preview":     canRead,
	"variantType":              canRead,
	"variantType-preview":      canRead,
	"variantShredding":         canRead,
	"variantShredding-preview": canRead,
}

// columnRules maps the start of a field metadata key to the rule it switches on.
var columnRules = []struct{ keyPrefix, name string }{
	{"delta.invariants", `writer feature "invariants"`},
	{"delta.generationExpression", `writer feature "generatedColumns"`},
	{"delta.identity.", `writer feature "identityColumns"`},
	{"__CHAR_VARCHAR_TYPE_STRING", "a CHAR or VARCHAR limit"},
	{"__COLLATIONS", `writer feature "collations"`},
}

// changeFeedColumns are added by readers of the change data feed.
var changeFeedColumns = []string{"_change_type", "_commit_version", "_commit_timestamp"}

func unsupported(format string, args ...any) error {
	return errorOf(ErrUnsupported, format, args...)
}

func (p *protocol) checkLogReadable() error {
	if p.MinReaderVersion < 1 || p.MinReaderVersion > featureReaderVersion {
		return unsupported("reader version %d is not supported; upgrade Lakeward", p.MinReaderVersion)
	}
	for _, name := range p.ReaderFeatures {
		if features[name]&canRead == 0 {
			return unsupported("reader feature %q is not supported; drop the feature", name)
		}
	}
	return nil
}

// checkWriter needs no list for the versions below 7: all that they imply is canAll.
func (p *protocol) checkWriter(need support) error {
	if p.MinWriterVersion < 1 || p.MinWriterVersion > featureWriterVersion {
		return unsupported("writer version %d is not supported; upgrade Lakeward", p.MinWriterVersion)
	}
	for _, name := range slices.Concat(p.WriterFeatures, p.ReaderFeatures) {
		if features[name]&need == 0 {
			return unsupported("writer feature %q is not supported; drop the feature", name)
		}
	}
	return nil
}

// checkWritable is the gate: it passes only if a plain append breaks no rule.
func (s *snapshot) checkWritable() error {
	err := s.checkAppendRules()
	if errors.Is(err, ErrUnsupported) {
		return fmt.Errorf("%w or send to another table", err)
	}
	return err
}

func (s *snapshot) checkAppendRules() error {
	if err := s.derive(); err != nil || s.version < 0 {
		return err
	}
	if err := s.protocol.checkWriter(canAppend); err != nil {
		return err
	}
	if err := s.checkFilesReadable(); err != nil {
		return err
	}
	if columns := s.metadata.PartitionColumns; len(columns) > 0 {
		return unsupported("partitioning (by %s) is not supported; recreate the table without partitions",
			strings.Join(columns, ", "))
	}
	for _, property := range slices.Sorted(maps.Keys(s.properties)) {
		if name, ok := strings.CutPrefix(strings.ToLower(property), "delta.constraints."); ok {
			return unsupported(`writer feature "checkConstraints" is not supported; drop the constraint %q`, name)
		}
	}
	changeFeed := strings.EqualFold(s.properties["delta.enableChangeDataFeed"], "true")
	return s.schema.walkFields(nil, func(path []string, field Field) error {
		if changeFeed && len(path) == 1 && slices.Contains(changeFeedColumns, strings.ToLower(field.Name)) {
			return unsupported(`writer feature "changeDataFeed" reserves the column name %q; rename the field`, field.Name)
		}
		return checkColumn(path, field)
	})
}

func checkColumn(path []string, field Field) error {
	if name := unknownType(field.Type); name != "" {
		return unsupported("type %q is not supported; drop column %q", name, strings.Join(path, "."))
	}
	for _, rule := range columnRules {
		for key := range field.Metadata {
			if strings.HasPrefix(key, rule.keyPrefix) {
				return unsupported("%s is not supported; remove it from column %q", rule.name, strings.Join(path, "."))
			}
		}
	}
	return nil
}

// unknownType looks through arrays and maps, but leaves structs to walkFields.
func unknownType(t *Type) string {
	switch {
	case t == nil:
		return ""
	case t.Kind == Other, t.Kind == TimestampNTZ, t.Kind == Variant:
		return t.String()
	}
	if name := unknownType(t.Key); name != "" {
		return name
	}
	return unknownType(t.Element)
}

// checkFilesReadable passes if the data files are Parquet with the schema's
// names and types.
func (s *snapshot) checkFilesReadable() error {
	if provider := s.metadata.Format.Provider; !strings.EqualFold(provider, "parquet") {
		return unsupported("file format %q is not supported; convert the table to Parquet", provider)
	}
	// Engines disagree on a mode that the protocol does not back, so that is refused too.
	if mode := s.properties[columnMappingProperty]; mode != "" && !strings.EqualFold(mode, "none") {
		return unsupported(`feature "columnMapping" (mode %q) is not supported; drop the feature`, mode)
	}
	return s.schema.walkFields(nil, func(path []string, field Field) error {
		if _, widened := field.Metadata["delta.typeChanges"]; widened {
			return unsupported(`feature "typeWidening" (column %q) is not supported; drop the feature`, strings.Join(path, "."))
		}
		return nil
	})
}

// checkCheckpointable passes if our checkpoint is one that the table allows.
func (s *snapshot) checkCheckpointable() error {
	if err := s.derive(); err != nil {
		return err
	}
	for _, setting := range [][2]string{
		{"delta.checkpoint.writeStatsAsStruct", "true"},
		{"delta.checkpoint.writeStatsAsJson", "false"},
	} {
		if strings.EqualFold(s.properties[setting[0]], setting[1]) {
			return errorOf(ErrUnsupported, "checkpoints with %s=%s are not supported; unset it or let another engine write them",
				setting[0], setting[1])
		}
	}
	return s.protocol.checkWriter(canCheckpoint)
}
