package lakereader

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// oldLists has the forms of list that came before the three levels, which pyarrow does not write.
func oldLists(t testing.TB) []byte {
	t.Helper()
	type pair struct{ A, B int32 }
	type row struct {
		Bare  []int32
		Pairs []pair
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, []row{{[]int32{1, 2}, []pair{{3, 4}}}, {}}, parquet.MaxRowsPerRowGroup(1)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func looseRows(data []byte) (rows []string, _ error) {
	f, err := OpenParquet(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	for len(rows) < 1000 {
		row, err := f.Next(nil, 1<<20)
		if err != nil {
			return rows, err
		}
		rows = append(rows, string(row))
	}
	return rows, nil
}

func TestRepeatedFieldsOfALooseFile(t *testing.T) {
	rows, err := looseRows(oldLists(t))
	if got := strings.Join(rows, " "); !errors.Is(err, io.EOF) || got != `{"Bare":[1,2],"Pairs":[{"A":3,"B":4}]} {"Bare":[],"Pairs":[]}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzLooseFile(f *testing.F) {
	f.Add(oldLists(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, _ := looseRows(data)
		for _, row := range rows {
			if !json.Valid([]byte(row)) {
				t.Fatalf("gave %q", row)
			}
		}
	})
}
