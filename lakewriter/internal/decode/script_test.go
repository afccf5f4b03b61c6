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
)

// TestScripts runs testdata/*.txt, whose lines are:
//
//	table [COLUMNS]     a table that may evolve
//	foreign COLUMNS     a table that may not
//	format F, zone Z    the topic's settings
//	RECORD => RESULT    a record of the next commit; a Go string if it starts with @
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
	table   testTable
	records [][]byte
	wants   []string
	lines   []int
}

func (s *script) step(number int, line string) {
	var err error
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "", "#":
	case "table", "foreign":
		s.commit()
		s.table = testTable{options: Options{Format: config.FormatAuto, Evolve: word == "table"}}
		if rest != "" {
			s.table.schema = schemaOf(rest)
		}
	case "format":
		s.table.options.Format = config.Format(rest)
	case "zone":
		s.table.options.Timezone, err = time.LoadLocation(rest)
	case "commit":
		s.commit()
		if got := userColumns(s.table.schema); got != rest {
			s.Errorf("line %d: the columns are\n got %s\nwant %s", number, got, rest)
		}
	default:
		text, want, _ := strings.Cut(line, " => ")
		text = strings.TrimSpace(text)
		if text[0] == '@' {
			text, err = strconv.Unquote(text[1:])
		}
		record := append([]byte{}, text...)
		if text == "TOMBSTONE" {
			record = nil
		}
		s.records, s.wants, s.lines = append(s.records, record), append(s.wants, want), append(s.lines, number)
	}
	if err != nil {
		s.Fatalf("line %d: %v", number, err)
	}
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
