package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// cellsMax is as many columns as Excel has.
const cellsMax = 16384

type cell struct {
	text   []byte
	quoted bool
	// trimmed says that text has lost spaces at its ends.
	trimmed bool
}

// row is valid until the next one is read.
type row struct {
	line  int64
	cells []cell
}

func (r row) filled() (n int) {
	for _, c := range r.cells {
		if len(c.text) > 0 {
			n++
		}
	}
	return n
}

// rowReader splits text into rows. Unlike encoding/csv it ends a line at a lone
// CR too, tells "" from nothing, and bounds a row.
type rowReader struct {
	text      *bufio.Reader
	delimiter byte
	settings  *settings
	// firstLine is the first that is parsed.
	firstLine int64
	line      int64
	// lineEnd is that of the last row.
	lineEnd string
	data    []byte
	ends    []int
	cells   []cell
}

func newRowReader(text *bufio.Reader, delimiter byte, firstLine int64, s *settings) *rowReader {
	return &rowReader{text: text, delimiter: delimiter, settings: s, firstLine: firstLine, line: 1}
}

// quoteError is a fault after which the next line can be read.
type quoteError struct{ error }

func (r *rowReader) next() (row, error) {
	for r.line < r.firstLine || r.settings.skipLines.has(r.line) {
		if err := r.skipLine(); err != nil {
			return row{}, err
		}
	}
	// Files that were joined have a byte order mark each.
	if startsWith(r.text, []byte(byteOrderMark)) {
		_, _ = r.text.Discard(len(byteOrderMark))
	}
	if head, err := r.text.Peek(1); err != nil {
		return row{}, err
	} else if head[0] == endOfFileMark {
		if _, err := r.text.Peek(2); err != nil {
			return row{}, err
		}
	}
	line := r.line
	r.data, r.ends, r.cells = r.data[:0], r.ends[:0], r.cells[:0]
	for more := true; more; {
		if len(r.cells) == cellsMax {
			return row{}, fmt.Errorf("line %d has more cells than the limit of %d; check --delimiter", line, cellsMax)
		}
		var err error
		if more, err = r.cell(line); err != nil {
			return row{line: line}, err
		}
	}
	start := 0
	for i, end := range r.ends {
		r.finish(&r.cells[i], r.data[start:end])
		start = end
	}
	return row{line, r.cells}, nil
}

func (r *rowReader) finish(c *cell, text []byte) {
	switch {
	case c.quoted && len(r.lineEnd) > 0 && r.lineEnd != "\n" && bytes.IndexByte(text, '\r') >= 0:
		// What converts a file's line ends converts those within cells too.
		text = bytes.ReplaceAll(text, []byte(r.lineEnd), []byte("\n"))
	case !c.quoted && !r.settings.KeepSpaces && len(text) > 0 && (isSpace(text[0]) || isSpace(text[len(text)-1])):
		text, c.trimmed = bytes.Trim(text, " \t"), true
	}
	c.text = text
}

func (r *rowReader) skipLine() error {
	for {
		b, err := r.text.ReadByte()
		if err != nil {
			return err
		}
		if b == '\n' || b == '\r' {
			r.endLine(b)
			return nil
		}
	}
}

func (r *rowReader) endLine(b byte) {
	r.line++
	switch {
	case b == '\n':
		r.lineEnd = "\n"
	case startsWith(r.text, []byte{'\n'}):
		_, _ = r.text.Discard(1)
		r.lineEnd = "\r\n"
	default:
		r.lineEnd = "\r"
	}
}

// cell reads one, and what ends it.
func (r *rowReader) cell(rowLine int64) (more bool, _ error) {
	start, quoted, opening := len(r.data), false, !r.settings.NoQuotes
	for {
		b, err := r.text.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return false, err
		case err != nil || b == r.delimiter || b == '\n' || b == '\r':
			if err == nil && b != r.delimiter {
				r.endLine(b)
			}
			r.ends, r.cells = append(r.ends, len(r.data)), append(r.cells, cell{quoted: quoted})
			return err == nil && b == r.delimiter, nil
		case quoted && b == ' ':
		case quoted:
			return false, &quoteError{fmt.Errorf(`line %d: text follows the closing quote of %s; write a quote within quotes as "", or give --no-quotes if quotes are ordinary characters in this file`, r.line, excerpt(r.data[start:]))}
		case b == '"' && opening:
			r.data, quoted = r.data[:start], true
			if err := r.quotedText(); err != nil {
				return false, err
			}
		case len(r.data) >= RecordBytesMax:
			return false, rowTooLarge(rowLine)
		default:
			r.data, opening = append(r.data, b), opening && b == ' '
			if !opening {
				r.data = appendRun(r.data, r.text, r.delimiter, r.delimiter)
			}
		}
	}
}

func rowTooLarge(line int64) error {
	return fmt.Errorf("line %d: the row is larger than the limit of %d MiB; leave it out with --skip-lines", line, RecordBytesMax>>20)
}

// quotedText reads on from an opening quote to the closing one.
func (r *rowReader) quotedText() error {
	line := r.line
	for previous := byte(0); ; {
		if previous != '\r' {
			r.data = appendRun(r.data, r.text, '"', '"')
		}
		b, err := r.text.ReadByte()
		switch {
		case errors.Is(err, io.EOF) || len(r.data) >= RecordBytesMax:
			return fmt.Errorf("line %d: a quote opens a cell, and none closes it before the file ends or within %d MiB; close it, or give --no-quotes if quotes are ordinary characters in this file", line, RecordBytesMax>>20)
		case err != nil:
			return err
		case b == '"':
			if !startsWith(r.text, []byte{'"'}) {
				return nil
			}
			_, _ = r.text.Discard(1)
		case b == '\r' || b == '\n' && previous != '\r':
			r.line++
		}
		r.data, previous = append(r.data, b), b
	}
}
