package delta

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// The keys of field metadata under column mapping.
const (
	physicalNameKey = "delta.columnMapping.physicalName"
	columnIDKey     = "delta.columnMapping.id"
)

func (f Field) physicalName() string {
	var name string
	if raw := f.Metadata[physicalNameKey]; raw != nil && json.Unmarshal(raw, &name) == nil && name != "" {
		return name
	}
	return f.Name
}

// columnID finds only ids that Parquet can hold.
func (f Field) columnID() (int32, bool) {
	id, err := strconv.ParseInt(string(f.Metadata[columnIDKey]), 10, 32)
	return int32(id), err == nil
}

// sameColumn reports whether two fields of one name stand for the same stored
// values. They do not once a column has been dropped and added again.
func sameColumn(f, g Field) bool {
	idF, hasF := f.columnID()
	idG, hasG := g.columnID()
	return f.physicalName() == g.physicalName() && (idF == idG || !hasF || !hasG)
}

// PhysicalName is a field's name in files, statistics and partition values.
func (l Layout) PhysicalName(f Field) string {
	if !l.Mapped {
		return f.Name
	}
	return f.physicalName()
}

// FieldID is a field's id in files. With column mapping every field needs one, and without it none has.
func (l Layout) FieldID(f Field) (id int32, ok bool) {
	if !l.Mapped {
		return 0, false
	}
	return f.columnID()
}

// ReadsByID says that a file's columns are found by their ids, whatever their names.
func (l Layout) ReadsByID() bool {
	return l.Mapped && strings.EqualFold(l.Properties["delta.columnMapping.mode"], "id")
}

// Assign returns wanted with a physical name and an id for each field that base
// lacks, or the same pointer if none needs them. What such a field had is replaced:
// it may be that of a dropped column, whose values must not come back.
//
// A name follows from the field's id and name alone. So files of an earlier attempt still fit,
// and those that followed an overwritten commit find their columns when it is written again.
// No name can come twice, as its id is part of it.
func (l Layout) Assign(base, wanted *Type) *Type {
	if !l.Mapped || wanted == base {
		return wanted
	}
	a := assigner{max(l.MaxColumnID, maxColumnID(base))}
	return a.assign(base, wanted)
}

type assigner struct{ lastID int64 }

func (a *assigner) assign(base, t *Type) *Type {
	if t == nil || t == base || t.Kind < Struct {
		return t
	}
	if base == nil {
		base = new(Type)
	}
	before, existing := a.lastID, fieldsByName(base)
	assigned := *t
	assigned.Fields = slices.Clone(t.Fields)
	for i := range assigned.Fields {
		f := &assigned.Fields[i]
		old, exists := existing[f.Name]
		if !exists {
			a.lastID++
			f.Metadata = maps.Clone(orEmpty(f.Metadata))
			f.Metadata[columnIDKey] = strconv.AppendInt(nil, a.lastID, 10)
			f.Metadata[physicalNameKey] = json.RawMessage(quote("col-" + uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%d %s", a.lastID, f.Name)).String()))
		}
		f.Type = a.assign(old.Type, f.Type)
	}
	assigned.Key, assigned.Element = a.assign(base.Key, t.Key), a.assign(base.Element, t.Element)
	if a.lastID == before {
		return t
	}
	return &assigned
}

// maxColumnID returns the highest id in a schema, or 0.
func maxColumnID(schema *Type) (highest int64) {
	_ = schema.walkFields(nil, func(_ []string, f Field) error { // the visit never fails
		id, _ := f.columnID()
		highest = max(highest, int64(id))
		return nil
	})
	return highest
}

// physicalPaths translates the paths of one schema's columns, which lead through structs alone.
type physicalPaths struct {
	layout  Layout
	schema  *Type
	structs map[*Type]map[string]Field
}

func (p *physicalPaths) of(path []string) []string {
	if !p.layout.Mapped {
		return path
	}
	if p.structs == nil {
		p.structs = map[*Type]map[string]Field{}
	}
	physical, t := make([]string, len(path)), p.schema
	for i, name := range path {
		if p.structs[t] == nil {
			p.structs[t] = fieldsByName(t)
		}
		f := p.structs[t][name]
		physical[i], t = p.layout.PhysicalName(f), f.Type
	}
	return physical
}
