package decode

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"lakeward/internal/config"
	"lakeward/internal/entry"
	"lakeward/internal/schemas"
	"lakeward/lakewriter/internal/typed"
)

// TestScripts runs testdata/*.txt, whose lines are:
//
//	table [COLUMNS]     a table that may evolve
//	foreign COLUMNS     a table that may not
//	freeze              commits, and makes the table a foreign one without system columns
//	format F, zone Z    the topic's settings
//	columns C, unwrap   more of them
//	schema ID TYPE      registers a fake; "unframed TYPE" is the topic's own
//	reading F [X]       commits, and sets the batches' format; X is "micros" or a fake's type
//	key K, header N V   the key and a header of the next record
//	misfits TEXT        commits, and checks the misfits
//	RECORD => RESULT    a record of the next commit; a Go string if it starts with @,
//	                    and framed if it starts like 1:
//	commit [COLUMNS]    commits, and checks the columns; so does the end of a table
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := script{T: t}
			for i, line := range strings.Split(string(text), "\n") {
				s.step(i+1, line)
			}
			s.commit()
		})
	}
}

type script struct {
	*testing.T
	table    testTable
	records  [][]byte
	wants    []string
	lines    []int
	registry fakeRegistry
	columns  []config.Column
}

func (s *script) step(number int, line string) {
	var err error
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "", "#":
	case "table", "foreign":
		s.commit()
		s.registry, s.columns = fakeRegistry{}, nil
		s.table = testTable{options: Options{Format: config.FormatAuto, Evolve: word == "table", Schemas: s.registry.find, KeySchemas: s.registry.find}}
		if rest != "" {
			s.table.schema = schemaOf(rest)
		}
	case "format":
		s.table.options.Format = config.Format(rest)
	case "zone":
		s.table.options.Timezone, err = time.LoadLocation(rest)
	case "columns", "unwrap":
		if word == "columns" {
			s.columns, err = config.ParseColumns(rest)
		}
		options := &s.table.options
		options.UnwrapDebezium = options.UnwrapDebezium || word == "unwrap"
		options.Columns = Rules(s.columns, options.UnwrapDebezium)
	case "freeze":
		s.commit()
		fields := s.table.schema.Fields
		s.table.schema, s.table.options.Evolve = structOf(fields[:len(fields)-2]...), false
	case "schema":
		s.registry[schemas.Ref{ID: int32(rest[0] - '0')}] = newFake(rest[2:])
	case "unframed":
		s.table.options.Unframed = newFake(rest)
	case "reading":
		s.commit()
		format, more, _ := strings.Cut(rest, " ")
		s.table.reading = entry.Reading{Format: map[string]entry.Format{"json": entry.JSON, "avro": entry.Avro, "protobuf": entry.Protobuf}[format]}
		if s.table.reading.EpochMicros = more == "micros"; more != "micros" {
			s.table.reading.Schema = more
		}
		s.table.options.StreamSchemas = func(r entry.Reading) (typed.Message, error) { return newFake(r.Schema), nil }
	case "key", "header":
		if s.table.beside == nil {
			s.table.beside = map[int]beside{}
		}
		b := s.table.beside[len(s.records)]
		if name, value, _ := strings.Cut(rest, " "); word == "header" {
			b.headers = append(b.headers, entry.RecordHeader{Key: name, Value: s.bytes(value)})
		} else {
			b.key = s.bytes(rest)
		}
		s.table.beside[len(s.records)] = b
	case "misfits":
		if s.commit(); showMisfits(s.table.seen) != rest {
			s.Errorf("line %d: the misfits are %s", number, showMisfits(s.table.seen))
		}
	case "commit":
		s.commit()
		if got := userColumns(s.table.schema); got != rest {
			s.Errorf("line %d: the columns are\n got %s\nwant %s", number, got, rest)
		}
	default:
		text, want, _ := strings.Cut(line, " => ")
		record := s.bytes(strings.TrimSpace(text))
		s.records, s.wants, s.lines = append(s.records, record), append(s.wants, want), append(s.lines, number)
	}
	if err != nil {
		s.Fatalf("line %d: %v", number, err)
	}
}

func (s *script) bytes(text string) []byte {
	switch {
	case text == "TOMBSTONE":
		return nil
	case text[0] == '@':
		unquoted, err := strconv.Unquote(text[1:])
		if err != nil {
			s.Fatalf("%s: %v", text, err)
		}
		return append([]byte{}, unquoted...)
	case len(text) > 1 && text[0]-'0' <= 9 && text[1] == ':':
		return framed(text[0]-'0', text[2:])
	}
	return []byte(text)
}

func (s *script) commit() {
	if len(s.records) == 0 {
		return
	}
	for i, r := range s.table.commit(s.records...) {
		got := "rejected: " + r.rejected
		if r.row != nil {
			got = show(s.table.schema, r.row)
		}
		if r.rescued != "" {
			got += " rescued " + r.rescued
		}
		if got != s.wants[i] {
			s.Errorf("line %d: %q\n got %s\nwant %s", s.lines[i], s.records[i], got, s.wants[i])
		}
	}
	s.records, s.wants, s.lines = nil, nil, nil
}
