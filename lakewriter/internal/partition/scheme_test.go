package partition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
)

func typeOf(t testing.TB, text string) *delta.Type {
	t.Helper()
	parsed := new(delta.Type)
	err := parsed.UnmarshalJSON([]byte(`"` + text + `"`))
	if strings.Contains(text, "<") {
		parsed, err = config.ParseType(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func schemeOf(t testing.TB, name, kind string) *Scheme {
	schema := &delta.Type{Kind: delta.Struct, Fields: []delta.Field{{Name: name, Type: typeOf(t, kind), Nullable: true}}}
	s, err := NewScheme(schema, delta.Layout{Partitions: []string{name}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

var texts = []struct{ kind, theirs, ours, folder string }{
	{"string", "", "null", "__HIVE_DEFAULT_PARTITION__"},
	{"string", "../é 50%.", `"../é 50%."`, "..___50_"},
	{"string", strings.Repeat("x", 300), `"` + strings.Repeat("x", 300) + `"`, strings.Repeat("x", 64)},
	{"boolean", "TRUE", `"true"`, "true"},
	{"byte", "-128", `"-128"`, "-128"},
	{"byte", "128", "", ""},
	{"float", "0.1", `"0.1"`, "0.1"},
	{"double", "-0", `"-0.0"`, "-0.0"},
	{"double", "1.0E21", `"1E+21"`, "1E_21"},
	{"double", "-inf", `"-Infinity"`, "-Infinity"},
	{"double", "NaN", `"NaN"`, "NaN"},
	{"decimal(5,2)", "-.5", `"-0.50"`, "-0.50"},
	{"decimal(5,2)", "0.005", "", ""},
	{"decimal(5,2)", "1000", "", ""},
	{"decimal(38,10)", "-1E-10", `"-0.0000000001"`, "-0.0000000001"},
	{"decimal(38,10)", "0E-10", `"0.0000000000"`, "0.0000000000"},
	{"date", "1969-12-31", `"1969-12-31"`, "1969-12-31"},
	{"timestamp", "2021-09-08 11:11:11", `"2021-09-08T11:11:11.000000Z"`, "2021-09-08T11-11-11"},
	{"timestamp", "1970-01-01T00:59:59.999999+01:00", `"1969-12-31T23:59:59.999999Z"`, "1969-12-31T23-59-59"},
	{"timestamp_ntz", "2021-11-18 02:30:00.12", `"2021-11-18 02:30:00.120000"`, "2021-11-18T02-30-00"},
	{"timestamp_ntz", "2024-01-02", `"2024-01-02 00:00:00.000000"`, "2024-01-02T00-00-00"},
	{"binary", "\x01\x02", `"\u0001\u0002"`, "__"},
}

func TestValuesAndFolders(t *testing.T) {
	for _, c := range texts {
		s := schemeOf(t, "_p", c.kind)
		key, err := s.Key(Values{"_p": &c.theirs})
		if (err != nil) != (c.ours == "") {
			t.Errorf("%s %q: %v", c.kind, c.theirs, err)
		} else if err == nil {
			ours, _ := json.Marshal(s.Values(key)["_p"])
			if string(ours) != c.ours || s.Folder(key) != "p_p="+c.folder+"/" {
				t.Errorf("%s %q is %s in %s", c.kind, c.theirs, ours, s.Folder(key))
			}
		}
	}
}

func FuzzValues(f *testing.F) {
	for i, c := range texts {
		f.Add(uint8(i), c.theirs)
	}
	safe := regexp.MustCompile(`^p=[A-Za-z0-9._-]{0,64}/$`)
	f.Fuzz(func(t *testing.T, i uint8, text string) {
		s := schemeOf(t, "p", texts[int(i)%len(texts)].kind)
		key, err := s.Key(Values{"p": &text})
		if err != nil {
			return
		}
		if again, err := s.Key(s.Values(key)); again != key || !safe.MatchString(s.Folder(key)) || !fs.ValidPath(s.Folder(key)+"f") {
			t.Fatalf("%q in %s reads back as %q, %v", key, s.Folder(key), again, err)
		}
	})
}

// addRandomRow fills struct<p:string,run:long,lists:array<array<double>>>, but for run.
func addRandomRow(b *columns.Buffer, random *rand.Rand, p string) {
	leaves := b.Root.Leaves
	if b.Rows++; p == "" {
		leaves[0].Slot(0, 0)
	} else {
		leaves[0].AddBytes([]byte(p), 0)
	}
	if random.IntN(4) == 0 {
		leaves[2].Slot(uint8(random.IntN(2)), 0)
		return
	}
	for i := range 1 + random.IntN(40) {
		leaves[2].AddFloat(random.Float64(), uint8(min(i, 1+random.IntN(2))))
	}
}

func TestSplitKeepsEachPartitionsRowsInOrder(t *testing.T) {
	schema := typeOf(t, "struct<p:string,run:long,lists:array<array<double>>>")
	s, _ := NewScheme(schema, delta.Layout{Partitions: []string{"p"}})
	all, want := columns.New(schema), map[string]*columns.Buffer{}
	for row := range uint64(6000) {
		p := []string{"", "a", "a", "b", "refused"}[rand.New(rand.NewPCG(row, 1)).IntN(5)]
		if want[p] == nil {
			want[p] = columns.New(schema)
		}
		addRandomRow(all, rand.New(rand.NewPCG(row, 2)), p)
		addRandomRow(want[p], rand.New(rand.NewPCG(row, 2)), p)
		if want[p].Root.Leaves[1].AddInt(int64(row/100), 0); row%100 == 0 {
			all.Root.Leaves[1].AddInt(int64(row/100), 0)
			all.Root.Leaves[1].Repeat(100)
		}
	}
	split, _ := s.Split(all, func(share *Share) bool {
		if strings.Contains(string(share.Key), "refused") {
			share.Refusal = io.EOF
		}
		return true
	})
	split.Pack(all, func(i int) bool { return i == 1 })
	want["refused"] = columns.New(schema)
	for _, share := range split.Shares {
		got, p := columns.New(schema), string(share.Key.parts()[0])
		for _, piece := range share.Pieces {
			if got.Unpack(piece); len(piece) > 2*pieceBytes {
				t.Errorf("a piece has %d bytes", len(piece))
			}
		}
		if !reflect.DeepEqual(got, want[p]) || len(split.Shares) != len(want) {
			t.Errorf("partition %q of %d has %d rows, want %d, or other values", p, len(split.Shares), got.Rows, want[p].Rows)
		}
	}
}

func TestBytesThatTheLogCannotHoldAreRefused(t *testing.T) {
	schema := typeOf(t, "struct<p:binary>")
	b := columns.New(schema)
	b.Root.Leaves[0].AddBytes([]byte("é"), 0)
	b.Root.Leaves[0].AddBytes([]byte("\xff"), 0)
	b.Rows = 2
	split, _ := schemeOf(t, "p", "binary").Split(b, func(*Share) bool { return true })
	if split.Shares[0].Refusal != nil || split.Shares[1].Refusal == nil {
		t.Errorf("%+v", split.Shares)
	}
}

func TestTheLogsValuesWinOverAFiles(t *testing.T) {
	for _, stored := range []string{"struct<n:long>", "struct<n:long,p:long>"} {
		b := columns.New(typeOf(t, stored))
		for _, l := range b.Root.Leaves {
			l.AddInt(1, 0)
			l.AddInt(2, 0)
		}
		b.Rows = 2
		var data bytes.Buffer
		file := parquet.NewFile(&data, b.Root.Type, delta.Layout{})
		group, _ := new(parquet.Encoder).Encode(b)
		err := file.Append(group)
		if _, closeErr := file.Close(); err != nil || closeErr != nil {
			t.Fatal(err, closeErr)
		}
		into := columns.New(typeOf(t, "struct<p:long,n:long>"))
		r, err := NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()), into, delta.Layout{Partitions: []string{"unread", "p"}}, Values{"p": new("7")})
		for err == nil {
			err = r.Read(1)
		}
		if got := fmt.Sprint(into.Rows, into.Root.Leaves[0].Ints, into.Root.Leaves[1].Ints); !errors.Is(err, io.EOF) || got != "2 [7 7] [1 2]" {
			t.Errorf("%s: %s, %v", stored, got, err)
		}
	}
}
