package delta

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// rowPlan turns the rows of one checkpoint file into actions. Writers differ in
// which columns they have, which are optional and what they call the inside of a
// list or map, so columns are bound by the actions' JSON names and the file's levels.
type rowPlan struct {
	root   binding
	leaves []int             // the file's indexes of the columns to read
	values [][]parquet.Value // of the current row, by slot
	parsed []parsedLeaf
}

// binding ties a Go field to a column of the file.
type binding struct {
	field int
	// slot is the first leaf at or below the column; a map's values are in the next.
	slot int
	// present is the definition level from which the column is not null, and
	// filled the one from which a list or map has an entry.
	present, filled int
	children        []binding
}

func planRows(root *parquet.Column, columns []string) (*rowPlan, error) {
	p := new(rowPlan)
	var err error
	p.root.children, err = p.bindFields(reflect.TypeFor[action](), root, columns)
	if adds := root.Column("add"); adds != nil && slices.Contains(columns, "add") && adds.Column(parsedStatsColumn) != nil {
		p.bindParsedStats(adds.Column(parsedStatsColumn), nil)
	}
	p.values = make([][]parquet.Value, len(p.leaves))
	return p, err
}

// bindFields binds the fields that group has; only, unless nil, limits them.
func (p *rowPlan) bindFields(t reflect.Type, group *parquet.Column, only []string) ([]binding, error) {
	var bindings []binding
	for i := range t.NumField() {
		name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		column := group.Column(name)
		if column == nil || (only != nil && !slices.Contains(only, name)) {
			continue
		}
		b := binding{field: i, slot: len(p.leaves), present: column.MaxDefinitionLevel()}
		if err := p.bind(&b, t.Field(i).Type, column); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if len(p.leaves) > b.slot {
			bindings = append(bindings, b)
		}
	}
	return bindings, nil
}

func (p *rowPlan) bind(b *binding, t reflect.Type, column *parquet.Column) (err error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t.Kind() {
	case reflect.Struct:
		b.children, err = p.bindFields(t, column, nil)
		return err
	case reflect.Map, reflect.Slice:
		if len(column.Columns()) != 1 || !column.Columns()[0].Repeated() {
			return errors.New("it is not a list or map")
		}
		entry := column.Columns()[0]
		b.filled = entry.MaxDefinitionLevel()
		leaves := entry.Columns()
		if entry.Leaf() { // the two-level list of old writers
			leaves = []*parquet.Column{entry}
		}
		if t.Kind() == reflect.Map && len(leaves) == 2 {
			return errors.Join(p.bindLeaf(leaves[0], parquet.ByteArray), p.bindLeaf(leaves[1], parquet.ByteArray))
		}
		if t.Kind() == reflect.Slice && len(leaves) == 1 {
			return p.bindLeaf(leaves[0], parquet.ByteArray)
		}
		return errors.New("its entries have the wrong shape")
	case reflect.String:
		return p.bindLeaf(column, parquet.ByteArray)
	case reflect.Bool:
		return p.bindLeaf(column, parquet.Boolean)
	default:
		return p.bindLeaf(column, parquet.Int32, parquet.Int64)
	}
}

func (p *rowPlan) bindLeaf(column *parquet.Column, kinds ...parquet.Kind) error {
	if !column.Leaf() || !slices.Contains(kinds, column.Type().Kind()) {
		return fmt.Errorf("it is not of type %v", kinds)
	}
	p.leaves = append(p.leaves, column.Index())
	return nil
}

func (p *rowPlan) chunks(group parquet.RowGroup) []parquet.ColumnChunk {
	all, chunks := group.ColumnChunks(), make([]parquet.ColumnChunk, len(p.leaves))
	for slot, index := range p.leaves {
		chunks[slot] = all[index]
	}
	return chunks
}

// allNull reports that the footer shows a row group to have none of the wanted
// actions. The first field of every action is one that it must have.
func (p *rowPlan) allNull(chunks []parquet.ColumnChunk) bool {
	for _, b := range p.root.children {
		if chunk, ok := chunks[b.slot].(*parquet.FileColumnChunk); !ok || chunk.NullCount() != chunk.NumValues() {
			return false
		}
	}
	return true
}

// decode appends the actions of the rows that have one.
func (p *rowPlan) decode(actions []action, rows []parquet.Row) ([]action, error) {
	for _, row := range rows {
		for slot, index := range p.leaves {
			n := 0
			for n < len(row) && row[n].Column() == index {
				n++
			}
			if n == 0 {
				return nil, errors.New("a column ends early")
			}
			p.values[slot], row = row[:n], row[n:]
		}
		var a action
		p.fill(reflect.ValueOf(&a).Elem(), &p.root)
		if err := a.validate(); err != nil {
			return nil, err
		}
		if a.Add != nil && a.Add.Stats == nil {
			a.Add.Stats = p.parsedStats()
		}
		if a != (action{}) {
			actions = append(actions, a)
		}
	}
	return actions, nil
}

func (p *rowPlan) fill(target reflect.Value, b *binding) {
	values := p.values[b.slot]
	first := values[0]
	if first.DefinitionLevel() < b.present {
		return
	}
	if first.DefinitionLevel() < b.filled {
		values = nil
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	switch target.Kind() {
	case reflect.Struct:
		for i := range b.children {
			p.fill(target.Field(b.children[i].field), &b.children[i])
		}
	case reflect.Map:
		entries := make(stringMap, len(values))
		for i, key := range values {
			var text *string
			if value := p.values[b.slot+1][i]; !value.IsNull() {
				text = new(string(value.ByteArray()))
			}
			entries[string(key.ByteArray())] = text
		}
		target.Set(reflect.ValueOf(entries))
	case reflect.Slice:
		elements := make([]string, len(values))
		for i, value := range values {
			elements[i] = string(value.ByteArray())
		}
		target.Set(reflect.ValueOf(elements))
	case reflect.String:
		target.SetString(string(first.ByteArray()))
	case reflect.Bool:
		target.SetBool(first.Boolean())
	default:
		if first.Kind() == parquet.Int32 {
			target.SetInt(int64(first.Int32()))
		} else {
			target.SetInt(first.Int64())
		}
	}
}
