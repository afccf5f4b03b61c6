package input

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

const (
	cleanHeader  = "id,name,price,ok\n"
	cleanRows    = "1,Zoë,1234.5,true\n2,\"Ada L\",2.25,false\n3,,10,\n"
	clean        = cleanHeader + cleanRows
	cleanRecords = `{"id":1,"name":"Zoë","price":1234.5,"ok":true}
{"id":2,"name":"Ada L","price":2.25,"ok":false}
{"id":3,"name":null,"price":10,"ok":null}`
)

func replace(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func list(items ...string) []string { return items }

func TestSavedFilesGiveTheCleanRecords(t *testing.T) {
	semicolons := replace(clean, ",", ";")
	const title = `line \d is the header, and what is above it is left out`
	for _, e := range []example{
		{name: "clean", content: clean},
		{name: "no last line end", content: strings.TrimSpace(clean)},
		{name: "mixed line ends", content: replace(clean, "ok\n", "ok\r\n", "true\n", "true\r")},
		{name: "doubled line ends", content: replace(clean, "\n", "\r\r\n")},
		{name: "DOS's end of file", content: clean + "\x1a"},
		{name: "blank lines", content: "\n \n" + cleanHeader + "\n" + replace(cleanRows, "true\n", "true\n \t \n,,,\n") + "\n,,,\n\n"},
		{name: "semicolons", content: semicolons},
		{name: "tabs", content: replace(clean, ",", "\t")},
		{name: "pipes", content: replace(clean, ",", "|")},
		{name: "another delimiter", content: replace(clean, ",", "^"), options: Options{Delimiter: "^"}},
		{name: "sep line", content: "sep=^\r\n" + replace(clean, ",", "^")},
		{name: "quoted sep line", content: "\ufeff\"sep=;\"\n" + semicolons},
		{name: "all in quotes", content: `"` + strings.TrimSuffix(replace(clean, `"`, "", ",", `","`, "\n", "\"\n\""), `"`)},
		{name: "spaces after delimiters", content: replace(clean, ",", ", "), notice: "spaces around cells are left out, as on line 2 .* --keep-spaces"},
		{name: "spaces in the header", content: "id ,\"name \",price\u00a0, ok\n" + cleanRows},
		{name: "empty columns at the end", content: replace(clean, "\n", ",,\n")},
		{name: "an empty column only in rows", content: cleanHeader + replace(cleanRows, "\n", ",\n")},
		{name: "an empty column only in the header", content: "id,name,price,ok,\n" + cleanRows},
		{name: "empty columns at the start", content: ",," + replace(clean, "\n", "\n,,")},
		{name: "booleans in capitals", content: replace(clean, "true", "TRUE", "false", "False")},
		{name: "title", content: "Report\n" + clean, notice: title + `, starting with "Report"; --header-line`},
		{name: "padded title", content: "Report,,,\n,,,\n" + clean, notice: title},
		{name: "title with a comma", content: "Report, March\n\n" + clean, notice: title},
		{name: "title with a comma above semicolons", content: "Report, March\n" + semicolons, notice: title},
		{name: "title with quotes", content: "\"Sales\" report\n" + clean, notice: title},
		{name: "comments", content: "# Exported: 2024-10-05\n# by a, b, c, d, e and f\n" + clean, notice: title},
		{name: "details", content: "Statement\nAccount:,123\nFrom:,2024-01-01\n\n" + clean, notice: title},
		{name: "names that the file has too", content: clean, options: Options{Names: list("id", "name", "price", "ok")}, notice: "line 1 repeats the header"},
		{name: "joined files", content: replace(clean, "true\n", "true\n\ufeff"+cleanHeader), notice: "line 3 repeats the header"},
	} {
		e.records = cleanRecords
		e.check(t, "a.csv")
	}
}

// Each doubt is refused before any record, and the option that the message names settles it.
func TestAmbiguousFiles(t *testing.T) {
	semicolons := replace(clean, ",", ";")
	for _, c := range []struct {
		name, content, refusal string
		settled                Options
		records, notice        string
	}{
		{name: "delimiter", content: "a;b,c\nx;1,2\n", refusal: "delimiter is ambiguous.* --delimiter comma or --delimiter semicolon", settled: Options{Delimiter: "comma"}, records: `{"a;b":"x;1","c":2}`},
		{name: "decimal commas", content: replace(semicolons, ".", ","), refusal: `line 2 has "1234,5" in column "price"; give --decimal comma`, settled: Options{Decimal: "comma"}},
		{name: "points between thousands", content: replace(semicolons, "1234.5", "1.234,5", ".", ","), refusal: "--decimal comma", settled: Options{Decimal: "comma"}, notice: "separators between thousands"},
		{name: "spaces between thousands", content: replace(semicolons, "1234.5", "1\u00a0234,5", ".", ","), refusal: "--decimal comma", settled: Options{Decimal: ","}, notice: "separators between thousands"},
		{name: "commas between thousands", content: replace(clean, "1234.5", `"1,234.5"`), refusal: "--decimal point", settled: Options{Decimal: "point"}, notice: "separators between thousands"},
		{name: "a point or thousands", content: "a;n\nx;1.234\ny;12\n", refusal: `decimal mark is ambiguous: line 2 has "1.234"`, settled: Options{Decimal: "comma"}, records: `{"a":"x","n":1234}` + "\n" + `{"a":"y","n":12}`, notice: "thousands"},
		{name: "a list of ids", content: "a,ids\n1,\"1,2\"\n", refusal: `--text "ids"`, settled: Options{Text: list("IDS")}, records: `{"a":1,"ids":"1,2"}`},
		{name: "one column of decimal commas", content: "n\n1,5\n2,5\n", refusal: "--header-line", settled: Options{HeaderLine: 1, Delimiter: ";", Decimal: "comma"}, records: `{"n":1.5}` + "\n" + `{"n":2.5}`},
		{name: "one column with commas", content: "name\nDoe, J\nRoe, A\n", refusal: "header is ambiguous.* --header-line 2 or --header-line 1", settled: Options{HeaderLine: 1, Delimiter: "tab"}, records: `{"name":"Doe, J"}` + "\n" + `{"name":"Roe, A"}`},
		{name: "no header", content: cleanRows, refusal: `line 1 should be the header, but "1" looks like a value.* --names`, settled: Options{Names: list("id", "name", "price", "ok")}},
		{name: "years as names", content: "land,2024\nx,1\n", refusal: "--header-line 1", settled: Options{HeaderLine: 1}, records: `{"land":"x","2024":1}`},
		{name: "a name twice", content: replace(clean, "price", "ID"), refusal: `column 1 and column 3 "ID".* --header-line 1 --names`, settled: Options{HeaderLine: 1, Names: list("id", "name", "price", "ok")}},
		{name: "two header rows", content: "Who,,What,\n" + clean, refusal: "column 2, which has no name.* --header-line", settled: Options{HeaderLine: 2}},
		{name: "units", content: cleanHeader + ",,$,\n" + cleanRows, refusal: `line 2 has "\$" above the numbers.* --skip-lines 2`, settled: Options{SkipLines: list("2")}},
		{name: "totals", content: clean + "Total,,1246.75,\n\n", refusal: "line 5, the last.* --skip-lines 5", settled: Options{SkipLines: list("5-9")}},
		{name: "a firm named Total", content: "firm,n\nBP,1\nTotal,2\n", refusal: "--keep-lines 3", settled: Options{KeepLines: list("3")}, records: `{"firm":"BP","n":1}` + "\n" + `{"firm":"Total","n":2}`},
		{name: "a footer", content: clean + "(3 rows)\n", refusal: `line 5, "\(3 rows\)", has cells for only 1 of 4 columns.* --skip-lines 5`, settled: Options{SkipLines: list("5")}},
		{name: "a short row", content: replace(clean, "10,\n", "10\n"), refusal: "line 4.* --ragged", settled: Options{Ragged: true}, records: replace(cleanRecords, `,"ok":null`, "")},
		{name: "a long row", content: clean + "4,Doe, J,1,true\n", refusal: "line 5 has 5 cells for 4 columns; put quotes", settled: Options{SkipLines: list("5")}},
		{name: "a row that slips into an empty cell", content: replace(clean, "10,\n", "10,,\n"), refusal: "line 4 has 5 cells and line 2 has 4.* --ragged", settled: Options{Ragged: true}},
		{name: "text after a quote", content: "n\tsaid\n1\t\"Hi\" there\n", refusal: "line 2: text follows the closing quote.* --no-quotes", settled: Options{NoQuotes: true}, records: `{"n":1,"said":"\"Hi\" there"}`},
		{name: "two stray quotes", content: "n\titem\n1\t\"Bolt\n2\tPipe 12\"\n", refusal: "line 2: .* several rows.* --no-quotes", settled: Options{NoQuotes: true}, records: `{"n":1,"item":"\"Bolt"}` + "\n" + `{"n":2,"item":"Pipe 12\""}`},
		{name: "a cell like rows", content: "n\titem\tok\n1\t\"x\ty\n\t\t\n\tz\"\ttrue\n", refusal: "--keep-lines 2", settled: Options{KeepLines: list("2")}, records: `{"n":1,"item":"x\ty\n\t\t\n\tz","ok":true}`},
		{name: "an open quote", content: "n,said\n1,\"Hi\n", refusal: "line 2: a quote opens a cell.* --no-quotes", settled: Options{NoQuotes: true}, records: `{"n":1,"said":"\"Hi"}`},
	} {
		if c.records == "" {
			c.records = cleanRecords
		}
		example{name: c.name, content: c.content, refusal: c.refusal}.check(t, "a.csv")
		example{name: c.name + ", settled", content: c.content, options: c.settled, records: c.records, notice: c.notice}.check(t, "a.csv")
	}
}

func TestCellsKeepTheirValues(t *testing.T) {
	check := func(cells, want, notice string) {
		t.Helper()
		e := example{name: cells, content: "n,v\n", notice: notice}
		for cell := range strings.SplitSeq(cells, " ") {
			e.content += "1," + cell + "\n"
		}
		for value := range strings.SplitSeq(want, " ") {
			e.records += `{"n":1,"v":` + value + "}\n"
		}
		e.check(t, "a.csv")
	}
	for _, number := range strings.Fields("0 -12 19.90 -0.0 9007199254740993 -9223372036854775808 0.30000000000000004 0.10000000000000001 1.000000000000000056e-01 1e-05 1.5E3 1.2345E+03") {
		check("5 "+number, "5 "+number, "")
	}
	for _, text := range strings.Fields("007 -0 00.5 +491701234567 1e5 2310009E13 9223372036854775808 89490200001234567890123 0.12345678901234567890123 9007199254740993.0 1e+400 1e-400 .5 5. 0x1F 1_000 １２ 12kg #DIV/0! ~5 true") {
		check("5 "+text, `"5" "`+text+`"`, `column "v" is sent as text: line 3 has`)
	}
	check("1.5 9007199254740993", `"1.5" "9007199254740993"`, "may round")
	check("1.5 NaN inf -Infinity", "1.5 NaN Infinity -Infinity", "")
	check("NaN Inf", `"NaN" "Inf"`, "")
	check("5 n/a", `"5" "n/a"`, "give --null 'n/a'")
	check("NA null 2024-01-31 yes", `"NA" "null" "2024-01-31" "yes"`, "")
	check("$5 $6.50", `"$5" "$6.50"`, "only numbers without a unit")
	check("45322 45335.5", "45322 45335.5", "if those are a spreadsheet's dates")
	check("31/01/2024", `"31/01/2024"`, "only dates like 2024-01-31")
	check(`5"x "a""b" a\b "" `+"e\u0301\x00\x1b", `"5\"x" "a\"b" "a\\b" "" "`+"e\u0301"+`\u0000\u001b"`, "")

	for _, e := range []example{
		{name: "null", content: "a,b\n1,NA\n\\N,2\n", options: Options{Null: list("NA", `\N`)}, records: `{"a":1,"b":null}` + "\n" + `{"a":null,"b":2}`},
		{name: "all text", content: "a,b\n1.10,TRUE\n", options: Options{Text: list("*")}, records: `{"a":"1.10","b":"TRUE"}`},
		{name: "text of no column", content: "a,b\n1,2\n", options: Options{Text: list("c")}, refusal: `"c", which is not among "a, b"`},
		{name: "spaces in quotes", content: "a,b\n1,\" x \"\n", records: `{"a":1,"b":" x "}`},
		{name: "spaces kept", content: "a,b\n1, x \n", options: Options{KeepSpaces: true}, records: `{"a":1,"b":" x "}`},
		{name: "CRLF in a cell of a file with LF", content: "a,b\n1,\"x\r\ny\"\n", records: `{"a":1,"b":"x\u000d\ny"}`},
		{name: "lines count within quotes", content: "a,b\r\n1,\"x\r\ny\nz\"\r\n2\r\n", refusal: "line 5,"},
		{name: "lines count after a lone CR", content: "a,b\n1,\"x\ry\nz\"\n2\n", refusal: "line 5,"},
		{name: "pandas's index", content: ",a\n0,x\n", records: `{"column_1":0,"a":"x"}`, notice: "first column has no name"},
		{name: "a name with a hash", content: "#id,a\n0,x\n#1,y\n", records: `{"#id":"0","a":"x"}` + "\n" + `{"#id":"#1","a":"y"}`, notice: "as text"},
		{name: "only text", content: "Ada,London\nBob,Paris\n", records: `{"Ada":"Bob","London":"Paris"}`, notice: "line 1 is taken as the header.* --names"},
		{name: "no header, and a gap in the first row", content: "Ada,NA\nBob,6\n", records: `{"Ada":"Bob","NA":6}`, notice: "line 1 is taken as the header"},
		{name: "no header, and NaN in the first row", content: "Ada,NaN\nBob,6\n", records: `{"Ada":"Bob","NaN":6}`, notice: "line 1 is taken as the header"},
		{name: "a stack trace in a cell", content: "n,trace\n1,\"E\n\ta\n\tb\n\tc\n\td\n\te\"\n", records: `{"n":1,"trace":"E\n\ta\n\tb\n\tc\n\td\n\te"}`},
		{name: "lines in a cell between tabs", content: "n\tv\n1\t\"x\ny\"\n", records: `{"n":1,"v":"x\ny"}`},
		{name: "only a header", content: cleanHeader, notice: "has no records"},
		{name: "a header beyond the end", content: clean, options: Options{HeaderLine: 9}, refusal: "check --header-line"},
		{name: "too many cells", content: strings.Repeat("a,", cellsMax) + "a", options: Options{Delimiter: ","}, refusal: "more cells than the limit"},
		{name: "too large as JSON", content: "a,b\n1," + strings.Repeat("\x01", RecordBytesMax/5), refusal: "line 2: the row is larger than the limit"},
	} {
		e.check(t, "a.csv")
	}
}

func TestAColumnThatTurnsToTextLate(t *testing.T) {
	padding := strings.Repeat("x", 1000)
	rows := surveyBytes/len(padding) + 1
	content := "zip,padding\n" + strings.Repeat("10115,"+padding+"\n", rows) + "007,\n"
	for first, got := range map[string]outcome{
		`{"zip":"10115",`: readAll(t, Options{}, write(t, "a.csv", content), nil),
		`{"zip":10115,`:   readAll(t, Options{}, "-", pipe(t, content)),
	} {
		if !strings.HasPrefix(got.records, first) || !strings.HasSuffix(got.records, "{\"zip\":\"007\",\"padding\":null}\n") || strings.Count(got.records, "\n") != rows+1 ||
			!strings.Contains(got.notices, fmt.Sprintf(`line %d has "007"`, rows+2)) {
			t.Errorf("want %s first; got %.20s, %q, %v, %v", first, got.records, got.notices, got.openErr, got.readErr)
		}
	}
}

func TestFilesAgreeOnTheirColumnsOfText(t *testing.T) {
	r, err := NewReader(Options{}, nil)
	must(t, err)
	first, err := r.Open(t.Context(), write(t, "a.csv", "n,zip\n1,10115\n"))
	must(t, err)
	_, err = r.Open(t.Context(), write(t, "b.csv", "ZIP,n\n01067,2\n"))
	must(t, err)
	var got string
	must(t, first.Read(t.Context(), func(record []byte, _ int64) error { got += string(record); return nil }))
	if got != `{"n":1,"zip":"10115"}` {
		t.Errorf("got %s", got)
	}
}

func csvRecords(data []byte, o Options) (records [][]byte, err error) {
	s, err := o.parse()
	if err != nil {
		return nil, err
	}
	table := &table{settings: &s, charset: &charset{}, notice: func(string, ...any) {}}
	rows, err := table.survey(table.charset.decode(bytes.NewReader(data)), false)
	if err != nil {
		return nil, err
	}
	table.explain()
	err = table.read(table.charset.decode(bytes.NewReader(data)), func(record []byte, _ int64) error {
		records = append(records, bytes.Clone(record))
		return nil
	})
	if err != nil || int64(len(records)) != rows {
		panic(fmt.Sprintf("the survey passed %d rows, and reading gave %d: %v", rows, len(records), err))
	}
	return records, nil
}

// FuzzCSV wants valid records, and no fault that the survey missed.
func FuzzCSV(f *testing.F) {
	for _, seed := range []string{clean, "sep=;\rTitle\r\ra;b\r1.234,5;\"x\"\"\r\"\r", "#\n,a\n1,NaN\n"} {
		f.Add([]byte(seed), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, flags uint8) {
		o := Options{Ragged: flags&1 != 0, KeepSpaces: flags&2 != 0, NoQuotes: flags&4 != 0, HeaderLine: int64(flags >> 3 & 3), Decimal: list("", ",", ".", "")[flags>>5&3]}
		if flags&128 != 0 {
			o.Names = list("a", "", "c")
		}
		records, _ := csvRecords(data, o)
		bare := strings.NewReplacer("-Infinity", "null", "Infinity", "null", ":NaN", ":null")
		for _, record := range records {
			if !json.Valid([]byte(bare.Replace(string(record)))) || !utf8.Valid(record) {
				t.Fatalf("gave %q", record)
			}
		}
	})
}

// FuzzCells wants back what encoding/csv wrote.
func FuzzCells(f *testing.F) {
	f.Add(" a\"b\r\n", "1,5;\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		var file bytes.Buffer
		must(t, csv.NewWriter(&file).WriteAll([][]string{{"n", "a", "b"}, {"1", a, b}}))
		records, err := csvRecords(file.Bytes(), Options{Delimiter: ",", HeaderLine: 1, Text: list("*"), KeepSpaces: true})
		must(t, err)
		var got struct{ A, B string }
		must(t, json.Unmarshal(records[0], &got))
		if diff := cmp.Diff(list(a, b), list(got.A, got.B)); diff != "" {
			t.Fatal(diff)
		}
	})
}

// FuzzNumbers wants each number to be JSON, and to come back from its column's type.
func FuzzNumbers(f *testing.F) {
	for _, seed := range list("007", "1.50", "1e+5", "9007199254740993", "0.30000000000000004") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		switch k := numberKind([]byte(text)); {
		case k == textKind:
		case !json.Valid([]byte(text)):
			t.Fatal("not JSON")
		case k == fractionKind:
			value, err := strconv.ParseFloat(text, 64)
			must(t, err)
			mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
			if value == 0 && !strings.ContainsAny(mantissa, "123456789") {
				return
			}
			want, _ := new(big.Rat).SetString(text)
			for precision := -1; precision < 19; precision++ {
				if got, _ := new(big.Rat).SetString(strconv.FormatFloat(value, 'e', precision, 64)); got.Cmp(want) == 0 {
					return
				}
			}
			t.Fatalf("becomes %v", value)
		default:
			if n, err := strconv.ParseInt(text, 10, 64); err != nil || strconv.FormatInt(n, 10) != text || k == integerKind && int64(float64(n)) != n {
				t.Fatalf("becomes %d, %v", n, err)
			}
		}
	})
}
