package parquet

import (
	"errors"
	"fmt"
	"strings"

	library "github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/variant"
)

// fieldsOf returns a function that finds a field among a stored group's, or gives nil.
func (r *Reader) fieldsOf(stored *library.Column) (func(delta.Field) *library.Column, error) {
	if r.layout.ReadsByID() {
		byID := map[int]*library.Column{}
		for _, c := range stored.Columns() {
			if c.ID() != 0 {
				byID[c.ID()] = c
			}
		}
		if len(byID) == 0 {
			return nil, errors.New("its columns have no ids, by which the table's column mapping finds them")
		}
		return func(f delta.Field) *library.Column {
			id, _ := r.layout.FieldID(f)
			return byID[int(id)]
		}, nil
	}
	// Delta names are unique ignoring case, and files may spell them otherwise.
	exact, folded := map[string]*library.Column{}, map[string]*library.Column{}
	for _, c := range stored.Columns() {
		exact[c.Name()], folded[strings.ToLower(c.Name())] = c, c
	}
	return func(f delta.Field) *library.Column {
		name := r.layout.PhysicalName(f)
		if c := exact[name]; c != nil {
			return c
		}
		return folded[strings.ToLower(name)]
	}, nil
}

// matchVariant reads a variant's two columns side by side into its one leaf.
func (r *Reader) matchVariant(n *columns.Node, stored *library.Column, levels []int) error {
	if stored.Column("typed_value") != nil {
		return fmt.Errorf("column %q: reading a shredded variant is not supported", strings.Join(stored.Path(), "."))
	}
	var parts [len(variantParts)]*source
	for i, name := range variantParts {
		c := stored.Column(name)
		if c == nil || !c.Leaf() || c.Type().Kind() != library.ByteArray || c.MaxRepetitionLevel() != int(n.Rep) {
			return mismatch(n, stored)
		}
		parts[i] = &source{stored: c, leaves: n.Leaves, levels: levels, repMax: int(n.Rep)}
	}
	value, metadata, leaf := parts[0], parts[1], n.Leaves[0]
	value.beside = metadata
	value.add = func(v library.Value, rep uint8) bool {
		leaf.Data = variant.Join(leaf.Data, v.ByteArray(), metadata.last.ByteArray())
		leaf.EndBytes(rep)
		return !v.IsNull() && !metadata.last.IsNull()
	}
	r.sources = append(r.sources, value)
	return nil
}
