package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
)

func TestReaderTakesOldLayoutsAndRefusesLoss(t *testing.T) {
	long, instant := &delta.Type{Kind: delta.Long}, &delta.Type{Kind: delta.Timestamp}
	at := func(v any, rep, def int) library.Value { return library.ValueOf(v).Level(rep, def, 0) }
	for name, c := range map[string]struct {
		stored library.Node
		row    library.Row
		field  delta.Field
		want   string
	}{
		"two-level list": {
			library.Optional(library.Group{"array": library.Repeated(library.Int(64))}), library.Row{at(int64(1), 0, 2), at(int64(2), 1, 2)},
			delta.Field{Type: &delta.Type{Kind: delta.Array, Element: long, ElementNullable: true}, Nullable: true}, "[1 2] [3 3] [0 1]",
		},
		"required":     {library.Int(32), library.Row{at(int32(-1), 0, 0)}, delta.Field{Type: long, Nullable: true}, "[-1] [1] []"},
		"milliseconds": {library.Timestamp(library.Millisecond), library.Row{at(int64(2), 0, 0)}, delta.Field{Type: instant}, "[2000] [0] []"},
		"nanoseconds":  {library.Timestamp(library.Nanosecond), library.Row{at(int64(1001), 0, 0)}, delta.Field{Type: instant}, "cannot hold exactly"},
		"too large":    {library.Int(32), library.Row{at(int32(128), 0, 0)}, delta.Field{Type: &delta.Type{Kind: delta.Byte}}, "cannot hold exactly"},
		"null":         {library.Optional(library.Int(64)), library.Row{at(nil, 0, 0)}, delta.Field{Type: long}, "forbids"},
		"unsigned":     {library.Uint(64), library.Row{at(int64(1), 0, 0)}, delta.Field{Type: long}, "not supported"},
	} {
		var file bytes.Buffer
		w := library.NewWriter(&file, library.NewSchema("schema", library.Group{"A": c.stored}))
		if _, err := w.WriteRows([]library.Row{c.row}); err != nil || w.Close() != nil {
			t.Fatal(name, err)
		}
		c.field.Name = "a"
		into := columns.New(&delta.Type{Kind: delta.Struct, Fields: []delta.Field{c.field}})
		r, err := NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()), into, delta.Layout{})
		for err == nil {
			err = r.Read(1)
		}
		got := err.Error()
		if l := into.Root.Leaves[0]; errors.Is(err, io.EOF) {
			got = fmt.Sprintf("%d %d %d", l.Ints, l.Def, l.Rep)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
