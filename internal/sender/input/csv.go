package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/lakereader"
)

// table is a CSV file. survey reads it once to learn its columns' types, and
// read then makes records of it.
type table struct {
	*settings
	charset *charset
	notice  func(format string, args ...any)

	layout layout
	// header has the header's cells as they are written, or else --names.
	header  []string
	columns []column
	// width is how many cells the first row has, and widthLine is its line.
	width     int
	widthLine int64
	// quotesAll says that no cell is without quotes, so "" is the only way to leave one empty.
	quotesAll bool
	// repeatedHeader is the first line that was left out for being the header again.
	repeatedHeader int64
	// firstRowLine is set if the first row has no number, date or the like.
	firstRowLine int64
	// total is set if the last row so far starts with a word for one.
	total witness
	// joined is the first cell of several lines if all such look like rows between two stray quotes.
	joined witness
	// hasLines says that some cell of several lines does not.
	hasLines bool
	record   []byte
}

// survey returns the number of rows, or -1 if the text is only the head of a pipe.
func (t *table) survey(text *bufio.Reader, tabbed bool) (rows int64, err error) {
	head, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if t.layout, err = findLayout(head, err != nil, tabbed, t.settings); err != nil {
		return 0, err
	}
	t.quotesAll = true
	err = t.rows(text, func(r row) error {
		rows++
		return t.observe(r, rows == 1)
	})
	if errors.Is(err, errHeadEnds) {
		rows, t.total = -1, witness{}
	} else if err != nil {
		return 0, err
	}
	return rows, t.decide()
}

// rows calls visit with each row of data, which has a cell for each column or fewer.
func (t *table) rows(text *bufio.Reader, visit func(row) error) error {
	rows := newRowReader(text, t.layout.delimiter, t.layout.firstLine, t.settings)
	for awaited := t.layout.hasHeader; ; {
		r, err := rows.next()
		switch {
		case errors.Is(err, io.EOF) && awaited && t.HeaderLine > 0:
			return fmt.Errorf("it has no text on or after line %d; check --header-line", t.HeaderLine)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.isBlank():
			continue
		}
		for _, c := range r.cells {
			if err := t.charset.verify(c.text, r.line); err != nil {
				return err
			}
		}
		if t.columns == nil {
			if err := t.name(r); err != nil {
				return err
			}
		}
		if awaited {
			awaited = false
			continue
		}
		if t.isHeader(r) && !t.keepLines.has(r.line) {
			if t.repeatedHeader == 0 {
				t.repeatedHeader = r.line
				t.notice("line %d repeats the header, and is left out like any other that does; --keep-lines %d sends it", r.line, r.line)
			}
			continue
		}
		if err := t.fit(&r); err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
}

func (r row) isBlank() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return len(bytes.Trim(c.text, " \t")) > 0 })
}

func (t *table) isHeader(r row) bool {
	return len(t.header) > 1 && slices.EqualFunc(r.cells, t.header, func(c cell, name string) bool { return string(c.text) == name })
}

// name makes the columns, from --names or else from the first row.
func (t *table) name(first row) error {
	if t.layout.hasHeader {
		for _, c := range first.cells {
			t.header = append(t.header, string(c.text))
		}
	} else {
		t.header = t.Names
	}
	names, where := t.Names, "--names"
	if len(names) == 0 {
		names, where = t.header, fmt.Sprintf("line %d, the header,", first.line)
	}
	t.columns = make([]column, len(names))
	places := map[string]int{}
	for i, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if earlier, taken := places[strings.ToLower(name)]; taken {
			return fmt.Errorf("%s names both column %d and column %d %s, and case does not tell names apart; name each column with --header-line %d --names a,b,c", where, earlier+1, i+1, excerpt([]byte(name)), first.line)
		}
		places[strings.ToLower(name)] = i
		t.nameColumn(i, name)
	}
	if _, taken := places[indexName]; t.columns[0].name == "" && !taken {
		t.nameColumn(0, indexName)
		t.columns[0].unnamed = true
	}
	for _, name := range t.Text {
		i, known := places[strings.ToLower(strings.TrimSpace(name))]
		switch {
		case name == "*":
			for i := range t.columns {
				t.columns[i].pinned = true
			}
		case known:
			t.columns[i].pinned = true
		default:
			return fmt.Errorf("--text names the column %q, which is not among %s", name, t.listNames())
		}
	}
	return nil
}

// indexName is for a first column without a name, which pandas and R write their index to.
const indexName = "column_1"

func (t *table) nameColumn(i int, name string) {
	t.columns[i].name, t.columns[i].key = name, append(lakereader.AppendString(nil, []byte(name)), ':')
}

func (t *table) listNames() string {
	var names []string
	for _, c := range t.columns {
		if c.name != "" {
			names = append(names, c.name)
		}
	}
	return excerpt([]byte(strings.Join(names, ", ")))
}

// fit refuses a row whose cells may have slipped into other columns.
func (t *table) fit(r *row) error {
	width, named := len(r.cells), len(t.columns)
	for named > 0 && t.columns[named-1].name == "" {
		named--
	}
	for i, c := range r.cells {
		switch {
		case len(c.text) == 0 || i < len(t.columns) && t.columns[i].name != "":
		case i < len(t.columns):
			return fmt.Errorf("line %d has %s in column %d, which has no name; if the header is not line %d give --header-line, or else name each column with --header-line %d --names a,b,c", r.line, excerpt(c.text), i+1, t.layout.firstLine, t.layout.firstLine)
		default:
			return fmt.Errorf("line %d has %d cells for %d columns; put quotes around a cell that has a %s in it, leave the line out with --skip-lines %d, or correct --delimiter or --header-line", r.line, width, named, describeDelimiter(t.layout.delimiter), r.line)
		}
	}
	if t.width == 0 {
		t.width, t.widthLine = width, r.line
	}
	switch {
	case t.Ragged:
	case width < named:
		return fmt.Errorf("line %d, %s, has cells for only %d of %d columns; leave it out with --skip-lines %d, or give --ragged to send the cells that it has", r.line, excerpt(r.first()), width, named, r.line)
	case width != t.width:
		return fmt.Errorf("line %d has %d cells and line %d has %d; put quotes around a cell that has a %s in it, or give --ragged if rows only differ in empty cells at their ends", r.line, width, t.widthLine, t.width, describeDelimiter(t.layout.delimiter))
	}
	r.cells = r.cells[:min(width, len(t.columns))]
	return nil
}

func (t *table) isNull(c cell) bool {
	return len(c.text) == 0 || slices.ContainsFunc(t.Null, func(mark string) bool { return mark == string(c.text) })
}

var totalWord = regexp.MustCompile(`^(?i:(grand |sub)?totals?|totale|totaal|sum|summe|summa|gesamt|gesamtsumme|итого|合计|合計)( general| général)?:?$`)

func (t *table) observe(r row, isFirst bool) error {
	size := 0
	for i, c := range r.cells {
		if size += len(c.text) + len(t.columns[i].key); t.columns[i].name == "" {
			continue
		}
		if t.quotesAll = t.quotesAll && c.quoted; !t.isNull(c) {
			t.columns[i].observe(r.line, c, t.decimal)
		}
		if c.quoted && !t.hasLines && bytes.IndexByte(c.text, '\n') >= 0 {
			t.joined.note(r.line, c.text)
			t.hasLines = !t.looksLikeRows(c.text, i, len(r.cells))
		}
	}
	if isFirst && t.layout.hasHeader && r.firstValue() == nil {
		t.firstRowLine = r.line
	}
	const totalBytesMax = 20
	if t.total.line = 0; len(r.first()) <= totalBytesMax && digits(r.first()) == 0 && totalWord.Match(r.first()) && r.firstValue() != nil {
		t.total.note(r.line, r.first())
	}
	// JSON takes at most six bytes for one, and some for each cell.
	if 6*(size+len(r.cells)) > RecordBytesMax {
		return t.encode(r)
	}
	return nil
}

// looksLikeRows says that each line of a cell would be a whole row if quotes were
// ordinary characters, as they often are between tabs and pipes.
func (t *table) looksLikeRows(text []byte, place, width int) bool {
	if width == 1 || t.layout.delimiter != '\t' && t.layout.delimiter != '|' {
		return false
	}
	for before := place; ; before = 0 {
		line, rest, more := bytes.Cut(text, []byte("\n"))
		delimiters := before + bytes.Count(line, []byte{t.layout.delimiter})
		if !more {
			return delimiters == place
		}
		if delimiters != width-1 {
			return false
		}
		text = rest
	}
}

// decide gives each column its type, or fails if the survey leaves a doubt.
func (t *table) decide() error {
	if line := t.joined.line; line > 0 && !t.hasLines && !t.keepLines.has(line) {
		return fmt.Errorf("line %d: %s may be one cell, or several rows between two stray quotes; give --no-quotes if quotes are ordinary characters in this file, or else --keep-lines %d", line, excerpt(t.joined.text), line)
	}
	if t.total.line > 0 && !t.keepLines.has(t.total.line) {
		return fmt.Errorf("line %d, the last, starts with %s and may hold totals; leave it out with --skip-lines %d, or send it with --keep-lines %d", t.total.line, excerpt(t.total.text), t.total.line, t.total.line)
	}
	// Where the comma is the delimiter, the point is the decimal mark.
	pointIsSure := t.layout.delimiter == ',' || slices.ContainsFunc(t.columns, func(c column) bool { return c.hasPlainFraction && c.others() == 0 })
	for i := range t.columns {
		c := &t.columns[i]
		switch c.decide(); {
		case c.pinned:
		case c.withComma > 0 && 2*(c.withComma+c.numbers()) > c.values():
			return ambiguousNumber(c, c.comma)
		case c.kind == numberColumn && c.dotted.line > 0 && !pointIsSure:
			return ambiguousNumber(c, c.dotted)
		case c.others() == 1 && c.numbers() > 1 && c.other.line == t.firstRowLine && !t.keepLines.has(c.other.line) && !isMissingMark(c.other.text) && digits(c.other.text) == 0:
			line := c.other.line
			return fmt.Errorf("%v above the numbers of column %q, and may hold units or be the header; leave it out with --skip-lines %d, make it the header with --header-line %d, or send it with --keep-lines %d", c.other, c.name, line, line, line)
		}
	}
	return nil
}

func ambiguousNumber(c *column, w witness) error {
	return fmt.Errorf("the decimal mark is ambiguous: %v in column %q; give --decimal comma for numbers like 1.234,5, --decimal point for 1,234.5, or --text %q to keep the column as text", w, c.name, c.name)
}

// explain tells what a user may not expect of how the file is read.
func (t *table) explain() {
	if t.layout.title != nil {
		t.notice("line %d is the header, and what is above it is left out, starting with %s; --header-line names another", t.layout.firstLine, excerpt(t.layout.title))
	}
	var typed, filled, trimmed bool
	for i := range t.columns {
		c := &t.columns[i]
		if c.unnamed && c.values() > 0 {
			t.notice("the first column has no name, and is sent as %q", indexName)
		}
		if c.kind == textColumn && c.trimmed.line > 0 && !trimmed {
			trimmed = true
			t.notice("spaces around cells are left out, as on line %d in column %q; --keep-spaces keeps them", c.trimmed.line, c.name)
		}
		c.explain(t.notice)
		filled = filled || c.values() > 0
		// A name like NA or NaN may be one of the values below it.
		if _, err := strconv.ParseFloat(c.name, 64); err != nil && !isMissingMark([]byte(c.name)) {
			typed = typed || c.numbers()+c.counts[booleanKind] > 0 || c.pinned || valueLike.Match(c.other.text)
		}
	}
	if !typed && filled && t.HeaderLine == 0 && t.layout.hasHeader {
		t.notice("line %d is taken as the header, with the names %s; if it is data, give --names", t.layout.firstLine, t.listNames())
	}
}

// share notes the table's columns of text, by their names in lower case.
func (t *table) share(texts map[string]string, fileName string) {
	for _, c := range t.columns {
		if name := strings.ToLower(c.name); c.kind == textColumn && c.values() > 0 && texts[name] == "" {
			texts[name] = fileName
		}
	}
}

// agree makes text of the columns that are text in another file, as all go to one table.
func (t *table) agree(texts map[string]string) {
	for i := range t.columns {
		c := &t.columns[i]
		if other := texts[strings.ToLower(c.name)]; other != "" && (c.kind == numberColumn || c.kind == booleanColumn) {
			c.kind = textColumn
			t.notice("column %q is sent as text, as it is in %s", c.name, other)
		}
	}
}

func (t *table) read(text *bufio.Reader, emit Emit) error {
	return t.rows(text, func(r row) error {
		if err := t.encode(r); err != nil {
			return err
		}
		return emit(t.record, r.line)
	})
}

// encode makes a row the record.
func (t *table) encode(r row) error {
	out := t.record[:0]
	out = append(out, '{')
	for i, value := range r.cells {
		c := &t.columns[i]
		// PostgreSQL writes an empty text as "", and null as nothing.
		emptyText := len(value.text) == 0 && value.quoted && !t.quotesAll && c.kind == textColumn
		isNull := t.isNull(value) && !emptyText
		if c.name == "" || c.unnamed && isNull {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		if out = append(out, c.key...); isNull {
			out = append(out, "null"...)
			continue
		}
		if c.kind == numberColumn || c.kind == booleanColumn {
			if k, encoded := classify(value.text, t.decimal); c.holds(k) {
				out = append(out, encoded...)
				continue
			}
			if !c.warned {
				c.warned = true
				t.notice("line %d has %s in column %q, unlike the first %d MiB; such cells are sent as text, and go to _rescued if the table's column cannot hold them", r.line, excerpt(value.text), c.name, surveyBytes>>20)
			}
		}
		out = lakereader.AppendString(out, value.text)
	}
	out = append(out, '}')
	if t.record = out; len(out) > RecordBytesMax {
		return rowTooLarge(r.line)
	}
	return nil
}
