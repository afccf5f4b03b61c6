package input

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
)

// Options settle what a file leaves open. Each is as the user typed it, and its
// zero value leaves the matter to the file.
type Options struct {
	Format, Encoding string
	SkipLines        []string

	// The rest is for CSV.
	Delimiter, Decimal           string
	HeaderLine                   int64
	Names, Text, Null            []string
	KeepLines                    []string
	Ragged, KeepSpaces, NoQuotes bool
}

// settings are Options, parsed.
type settings struct {
	Options
	format               format
	encoding             encoding.Encoding
	delimiter, decimal   byte
	skipLines, keepLines lines
}

type format uint8

const (
	unknownFormat format = iota
	jsonFormat
	csvFormat
	tsvFormat
	parquetFormat
)

// formats has the names that --format takes, which are also the files' extensions.
var formats = map[string]format{
	"json": jsonFormat, "jsonl": jsonFormat, "ndjson": jsonFormat, "csv": csvFormat, "tsv": tsvFormat, "parquet": parquetFormat,
}

var marks = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', `\t`: '\t', "pipe": '|', "point": '.', "dot": '.'}

func (o Options) parse() (s settings, err error) {
	s = settings{Options: o, format: formats[strings.ToLower(o.Format)], delimiter: mark(o.Delimiter), decimal: mark(o.Decimal)}
	switch {
	case o.Format != "" && s.format == unknownFormat:
		return s, fmt.Errorf("--format: %q is unknown; give json, csv, tsv or parquet", o.Format)
	case o.Delimiter != "" && !isDelimiter(s.delimiter):
		return s, fmt.Errorf("--delimiter: %q cannot be one; give comma, semicolon, tab, pipe or one ASCII character other than a quote", o.Delimiter)
	case o.Decimal != "" && s.decimal != '.' && s.decimal != ',':
		return s, fmt.Errorf("--decimal: %q is unknown; give point or comma", o.Decimal)
	case o.HeaderLine < 0:
		return s, errors.New("--header-line: lines count from 1")
	case !utf8.ValidString(strings.Join(o.Names, ",")):
		return s, errors.New("--names: a name is not UTF-8; set the terminal to UTF-8")
	}
	if s.skipLines, err = parseLines("--skip-lines", o.SkipLines); err != nil {
		return s, err
	}
	if s.keepLines, err = parseLines("--keep-lines", o.KeepLines); err != nil {
		return s, err
	}
	if o.Encoding != "" {
		if s.encoding, _ = htmlindex.Get(o.Encoding); s.encoding == nil {
			s.encoding, _ = ianaindex.IANA.Encoding(o.Encoding)
		}
		if s.encoding == nil {
			return s, fmt.Errorf("--encoding: %q is unknown; give a name like utf-8, utf-16le, windows-1252, macintosh, cp850, shift_jis or gbk", o.Encoding)
		}
	}
	return s, nil
}

func mark(name string) byte {
	if len(name) == 1 {
		return name[0]
	}
	return marks[strings.ToLower(name)]
}

func isDelimiter(c byte) bool {
	return c != 0 && c < utf8.RuneSelf && c != '"' && c != '\r' && c != '\n'
}

// lines are ranges of line numbers, with both ends.
type lines [][2]int64

func parseLines(flag string, items []string) (parsed lines, _ error) {
	for _, item := range items {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseInt(from, 10, 64)
		last, lastErr := strconv.ParseInt(to, 10, 64)
		if firstErr != nil || lastErr != nil || first < 1 || last < first {
			return nil, fmt.Errorf("%s: %q is not a line or a range; give them like 2,10-12", flag, item)
		}
		parsed = append(parsed, [2]int64{first, last})
	}
	return parsed, nil
}

func (l lines) has(line int64) bool {
	return slices.ContainsFunc(l, func(r [2]int64) bool { return r[0] <= line && line <= r[1] })
}
