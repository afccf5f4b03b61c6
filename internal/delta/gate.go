package delta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const columnMappingProperty = "delta.columnMapping.mode"

// changeFeedColumns are added by readers of the change data feed.
var changeFeedColumns = []string{"_change_type", "_commit_version", "_commit_timestamp"}

func unsupported(format string, args ...any) error {
	return errorOf(ErrUnsupported, format, args...)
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
	if err := s.protocol.checkWriter(); err != nil {
		return err
	}
	if err := s.checkFilesReadable(); err != nil {
		return err
	}
	if _, err := s.clustering(); err != nil {
		return err
	}
	if err := s.checkPartitionColumns(); err != nil {
		return err
	}
	if onlyVoid(s.schema) {
		return unsupported(`a table with only columns of type "void" is not supported; add a column`)
	}
	changeFeed := s.says("delta.enableChangeDataFeed", "true")
	err := s.schema.walkFields(nil, func(path []string, field Field) error {
		if changeFeed && len(path) == 1 && slices.Contains(changeFeedColumns, strings.ToLower(field.Name)) {
			return unsupported(`writer feature "changeDataFeed" reserves the column name %q; rename the field`, field.Name)
		}
		if name := unwritableType(field.Type, false); name != "" {
			return unsupported("%s is not supported; drop column %q", name, strings.Join(path, "."))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.checkRowRules()
}

func isVoid(t *Type) bool { return t.Kind == Void }

// onlyVoid is a struct of which a file would hold nothing.
func onlyVoid(t *Type) bool {
	return len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f Field) bool { return !isVoid(f.Type) })
}

// unwritableType names what is wrong with a type. Outside arrays and maps it
// leaves the fields of structs to walkFields.
func unwritableType(t *Type, inCollection bool) string {
	switch {
	case t == nil:
		return ""
	case isVoid(t) && inCollection:
		return `type "void" inside an array or a map`
	case onlyVoid(t):
		return `a struct with only fields of type "void"`
	case t.Kind == Other:
		return fmt.Sprintf("type %q", t)
	}
	inner := []*Type{t.Key, t.Element}
	for i := 0; inCollection && i < len(t.Fields); i++ {
		inner = append(inner, t.Fields[i].Type)
	}
	for _, u := range inner {
		if name := unwritableType(u, true); name != "" {
			return name
		}
	}
	return ""
}

func (s *snapshot) checkPartitionColumns() error {
	for _, name := range s.metadata.PartitionColumns {
		field, found := s.column(name)
		if !found {
			return unsupported("partitioning by %q, which is not a column, is not supported; recreate the table", name)
		}
		if slices.Contains([]Kind{Struct, Array, Map, Variant}, field.Type.Kind) {
			return unsupported("partitioning by %q, which is of type %s, is not supported; recreate the table", name, field.Type)
		}
	}
	return nil
}

// checkFilesReadable passes if the data files are Parquet, and it is plain by
// which names they hold the columns.
func (s *snapshot) checkFilesReadable() error {
	if provider := s.metadata.Format.Provider; !strings.EqualFold(provider, "parquet") {
		return unsupported("file format %q is not supported; convert the table to Parquet", provider)
	}
	switch mode, _ := property(s.properties, columnMappingProperty); {
	case mode == "" || strings.EqualFold(mode, "none"):
		return nil
	case !s.protocol.has("columnMapping"):
		// Engines disagree on which names the files of such a table have.
		return unsupported(`feature "columnMapping" (mode %q) is not supported unless the protocol has it; upgrade the protocol`, mode)
	case !s.mapped():
		return unsupported(`feature "columnMapping" (mode %q) is not supported; use mode "name" or "id"`, mode)
	}
	return nil
}

// checkCheckpointable passes if our checkpoint is one that the table allows.
func (s *snapshot) checkCheckpointable() error {
	if err := s.derive(); err != nil {
		return err
	}
	if first := s.protectedBefore(); s.version < first {
		return unsupported(`writer feature "checkpointProtection" forbids checkpoints before version %d`, first)
	}
	return s.protocol.checkWriter()
}

// protectedBefore is the version below which checkpoints must stay as they are.
func (s *snapshot) protectedBefore() int64 {
	if !s.protocol.has("checkpointProtection") {
		return 0
	}
	return int64(intProperty(s.properties, "delta.requireCheckpointProtectionBeforeVersion", 0, 0))
}
