package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

const (
	// The delimiter and the header are looked for in a sample of this size.
	sampleBytes = 256 << 10
	sampleRows  = 200
	// detailRowsMax bounds the lines like "Account:,123" above a header.
	detailRowsMax = 20
)

// layout is where a file's table starts, and how it is split.
type layout struct {
	delimiter byte
	// firstLine is the header's, or without one the first that may be a row.
	firstLine int64
	hasHeader bool
	// title is the first text of the lines above that were found to be no part of the table.
	title []byte
}

var (
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])"?[,;\t]*(\r|\n|$)`)
	// valueLike matches what is hardly a column's name.
	valueLike = regexp.MustCompile(`^([-+(]?[0-9][-0-9 .,:/TZ+()]*|\S+@\S+\.\S+|https?://.*|(?i:true|false))$`)
)

var delimiterNames = map[byte]string{',': "comma", ';': "semicolon", '\t': "tab", '|': "pipe"}

// findLayout takes the start of a file, which may end within a row unless it is whole.
func findLayout(head []byte, whole, tabbed bool, s *settings) (layout, error) {
	l := layout{delimiter: s.delimiter, firstLine: max(1, s.HeaderLine), hasHeader: s.HeaderLine > 0 || len(s.Names) == 0}
	if match := separatorLine.FindSubmatch(head); match != nil && isDelimiter(match[1][0]) {
		if l.firstLine = max(2, l.firstLine); l.delimiter == 0 {
			l.delimiter = match[1][0]
		}
	}
	candidates := []byte{',', ';', '\t', '|'}
	if tabbed {
		candidates = []byte{'\t', ',', ';', '|'}
	}
	if l.delimiter != 0 {
		candidates = []byte{l.delimiter}
	}
	var samples []sample
	for _, delimiter := range candidates {
		samples = append(samples, takeSample(head, whole, delimiter, l.firstLine, s))
	}
	best, err := chooseSample(samples, tabbed)
	if l.delimiter = best.delimiter; err != nil || s.HeaderLine > 0 || !l.hasHeader || len(best.rows) == 0 {
		return l, err
	}
	header, err := best.findHeader()
	if l.firstLine = best.rows[header].line; header > 0 {
		l.title = best.rows[0].first()
	}
	return l, err
}

// sample is a file's first rows that are not blank, as one delimiter splits them.
type sample struct {
	delimiter byte
	rows      []sampleRow
	// width is the commonest count of cells above 1, and votes is how many lines its rows have.
	width, votes int
}

type sampleRow struct {
	row
	afterBlank bool
}

func (r row) first() []byte {
	for _, c := range r.cells {
		if len(c.text) > 0 {
			return c.text
		}
	}
	return nil
}

func (r row) firstValue() []byte {
	for _, c := range r.cells {
		if valueLike.Match(c.text) {
			return c.text
		}
	}
	return nil
}

func takeSample(head []byte, whole bool, delimiter byte, firstLine int64, s *settings) sample {
	taken := sample{delimiter: delimiter}
	rows := newRowReader(bufio.NewReader(bytes.NewReader(head)), delimiter, firstLine, s)
	for afterBlank := false; len(taken.rows) < sampleRows; {
		r, err := rows.next()
		if _, ok := errors.AsType[*quoteError](err); ok {
			// It may be a title. If it is not, reading the table reports it.
			r.cells, _ = []cell{{text: rows.data}}, rows.skipLine()
		} else if err != nil {
			break
		}
		if r.filled() == 0 {
			afterBlank = true
			continue
		}
		r.cells = slices.Clone(r.cells)
		for i := range r.cells {
			r.cells[i].text = bytes.Clone(r.cells[i].text)
		}
		taken.rows, afterBlank = append(taken.rows, sampleRow{r, afterBlank}), false
	}
	if n := len(taken.rows); !whole && n > 1 && n < sampleRows {
		taken.rows = taken.rows[:n-1]
	}
	votes := map[int]int{}
	for _, r := range taken.rows {
		// Another delimiter takes each line of a quoted cell for a row, and must not win by that.
		width := len(r.cells)
		for _, c := range r.cells {
			votes[width] += bytes.Count(c.text, []byte("\n"))
		}
		if votes[width]++; width > 1 && votes[width] > taken.votes {
			taken.width, taken.votes = width, votes[width]
		}
	}
	// A delimiter that leaves the first line of the table whole is not this file's.
	if (s.HeaderLine > 0 || len(s.Names) > 0) && len(taken.rows) > 0 && len(taken.rows[0].cells) == 1 {
		taken.votes = 0
	}
	return taken
}

// startLine is the first that has the commonest width.
func (s sample) startLine() int64 {
	return s.rows[slices.IndexFunc(s.rows, func(r sampleRow) bool { return len(r.cells) == s.width })].line
}

// chooseSample returns the one whose rows agree most, or the first if nothing splits any row.
func chooseSample(samples []sample, tabbed bool) (sample, error) {
	best := slices.MaxFunc(samples, func(a, b sample) int { return a.votes - b.votes })
	if best.votes == 0 || tabbed && best.delimiter == '\t' {
		return best, nil
	}
	for _, other := range samples {
		if other.delimiter == best.delimiter || other.votes == 0 {
			continue
		}
		if other.votes == best.votes || other.votes > 1 && 2*other.votes > best.votes && other.startLine() < best.startLine() {
			a, b := delimiterNames[best.delimiter], delimiterNames[other.delimiter]
			return best, fmt.Errorf("the delimiter is ambiguous: each %s makes %d columns, and each %s %d; give --delimiter %s or --delimiter %s", a, best.width, b, other.width, a, b)
		}
	}
	return best, nil
}

// findHeader returns the header's place among the rows.
func (s sample) findHeader() (int, error) {
	widest := 0
	for _, r := range s.rows {
		if !r.isComment() {
			widest = max(widest, r.filled())
		}
	}
	at := max(0, slices.IndexFunc(s.rows, func(r sampleRow) bool { return !s.isTitle(r.row, widest) }))
	for i := at; i+1 < min(len(s.rows), detailRowsMax) && s.rows[i].filled() <= 2; i++ {
		if next := s.rows[i+1]; next.afterBlank && next.filled() > 2 && next.filled() == widest && next.firstValue() == nil && len(s.rows[at].cells) != next.filled() {
			at = i + 1
			break
		}
	}
	header := s.rows[at]
	if value := header.firstValue(); value != nil {
		return at, fmt.Errorf("line %d should be the header, but %s looks like a value; if the file has no header, name its columns like --names id,name, or else give the header's line, like --header-line %d", header.line, excerpt(value), header.line)
	}
	setOff := at > 0 && (s.rows[at-1].isComment() || header.afterBlank && (at+1 == len(s.rows) || !s.rows[at+1].afterBlank))
	if at > 0 && !setOff && !s.hasValuesBelow(at) {
		return at, fmt.Errorf("the header is ambiguous: line %d, %s, may be a title or the header; give --header-line %d or --header-line %d", s.rows[0].line, excerpt(s.rows[0].first()), header.line, s.rows[0].line)
	}
	return at, nil
}

func (r row) isComment() bool { return bytes.HasPrefix(r.cells[0].text, []byte("#")) }

func (s sample) isTitle(r row, widest int) bool {
	if r.isComment() && len(r.cells) != max(1, s.width) {
		return true
	}
	// pandas leaves the first name empty.
	return r.filled() == 1 && widest > 1 && (len(r.cells) != 2 || len(r.cells[0].text) > 0)
}

// hasValuesBelow says that some column has only numbers, dates or the like below a row.
func (s sample) hasValuesBelow(at int) bool {
	for column := range s.rows[at].cells {
		values, others := 0, 0
		for _, r := range s.rows[at+1:] {
			if column < len(r.cells) && valueLike.Match(r.cells[column].text) {
				values++
			} else if column >= len(r.cells) || len(r.cells[column].text) > 0 {
				others++
			}
		}
		if values > 0 && others == 0 {
			return true
		}
	}
	return false
}

func describeDelimiter(delimiter byte) string {
	if name := delimiterNames[delimiter]; name != "" {
		return name
	}
	return strconv.QuoteRune(rune(delimiter))
}
