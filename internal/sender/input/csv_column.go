package input

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// column is what the survey has seen of one, and then how its cells are sent.
type column struct {
	name string
	// key is the name as JSON, with a colon.
	key []byte
	// pinned says that the user wants text.
	pinned bool
	// unnamed says that the file gave it no name.
	unnamed bool
	kind    columnKind

	counts [kinds]int64
	// withComma counts the texts that would be numbers under some --decimal.
	withComma int64
	// serials counts the numbers that a spreadsheet may mean as dates, and serial is the first.
	serials int64
	serial  witness
	// The first of each: a cell that is not a number, one of withComma, one like
	// 1.234, a wide integer, a text that lost spaces, and a number that lost separators.
	other, comma, dotted, wide, trimmed, grouped witness
	// hasPlainFraction says that some point cannot be one between thousands.
	hasPlainFraction bool
	// warned says that a cell beyond the survey did not fit.
	warned bool
}

type columnKind uint8

const (
	textColumn columnKind = iota
	numberColumn
	booleanColumn
	// openColumn had no value in the survey.
	openColumn
)

// witness is a cell to show in a message. Its line is 0 if there was none.
type witness struct {
	line int64
	text []byte
}

func (w *witness) note(line int64, text []byte) {
	const bytesMax = 100
	if w.line == 0 {
		w.line, w.text = line, bytes.Clone(text[:min(len(text), bytesMax)])
	}
}

func (w witness) String() string { return fmt.Sprintf("line %d has %s", w.line, excerpt(w.text)) }

func (c *column) observe(line int64, value cell, decimal byte) {
	k, number := classify(value.text, decimal)
	if c.pinned {
		k = textKind
	}
	c.counts[k]++
	if value.trimmed {
		c.trimmed.note(line, value.text)
	}
	switch k {
	case textKind, booleanKind:
		c.other.note(line, value.text)
		if decimal == 0 && digits(bytes.TrimPrefix(value.text, []byte("-"))) > 0 && bytes.IndexByte(value.text, ',') > 0 &&
			(numberKind(withoutSeparators(value.text, ',')) != textKind || numberKind(withoutSeparators(value.text, '.')) != textKind) {
			c.withComma++
			c.comma.note(line, value.text)
		}
		return
	case wideKind:
		c.wide.note(line, value.text)
	case fractionKind:
		if decimal == 0 && !c.hasPlainFraction {
			c.hasPlainFraction = numberKind(withoutSeparators(value.text, ',')) != integerKind
			c.dotted.note(line, value.text)
		}
	}
	if isDateSerial(number) {
		c.serials++
		c.serial.note(line, value.text)
	}
	if k != specialKind && len(number) < len(value.text) {
		c.grouped.note(line, value.text)
	}
}

// isDateSerial takes the days from 2000 to 2039, as spreadsheets count them from 1900.
func isDateSerial(number []byte) bool {
	return digits(number) == 5 && string(number[:5]) >= "36526" && string(number[:5]) <= "51135"
}

func (c *column) numbers() int64 {
	return c.counts[integerKind] + c.counts[wideKind] + c.counts[fractionKind]
}

func (c *column) others() int64 { return c.counts[textKind] + c.counts[booleanKind] }

func (c *column) values() int64 { return c.numbers() + c.others() + c.counts[specialKind] }

// decide makes a column text unless every value keeps itself as something else.
func (c *column) decide() {
	switch {
	case c.pinned:
	case c.values() == 0:
		c.kind = openColumn
	case c.counts[booleanKind] == c.values():
		c.kind = booleanColumn
	case c.numbers() > 0 && c.others() == 0 && (c.counts[wideKind] == 0 || c.counts[fractionKind]+c.counts[specialKind] == 0):
		c.kind = numberColumn
	}
}

// holds says that a cell of this kind is sent as more than text.
func (c *column) holds(k kind) bool {
	return c.kind == booleanColumn && k == booleanKind || c.kind == numberColumn && k != textKind && k != booleanKind
}

var (
	missingMarks = []string{"na", "n/a", "#n/a", "n.a.", "null", "none", "nil", `\n`, "-", "?", "."}
	amount       = regexp.MustCompile(`^[-(]?(\p{Sc} ?-?\d[\d.,]*|\d[\d.,]*([ \x{a0}]?[\p{Sc}%]|[ \x{a0}]\pL{1,3}))\)?$`)
	localDate    = regexp.MustCompile(`^(\d{1,2}[-./]\d{1,2}[-./]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d{4}/\d{1,2}/\d{1,2}|\d{1,2}[- ]\pL{3,9}[- ]\d{2,4})\b`)
)

func isMissingMark(text []byte) bool {
	return slices.Contains(missingMarks, string(bytes.ToLower(text)))
}

// explain tells what a user may not expect of the column.
func (c *column) explain(notice func(string, ...any)) {
	switch mostlyNumbers := c.numbers() > 0 && c.numbers() >= c.others(); {
	case c.pinned || c.kind == openColumn || c.kind == booleanColumn:
	case c.kind == numberColumn:
		if c.grouped.line > 0 {
			notice("column %q is read as numbers with separators between thousands: %v; --text %q keeps them as text", c.name, c.grouped, c.name)
		}
		if c.serials == c.values() {
			notice("column %q is sent as numbers: %v; if those are a spreadsheet's dates, save them like 2024-01-31, since a date column would count them from 1970", c.name, c.serial)
		}
	case c.numbers() > 0 && c.others() == 0:
		notice("column %q is sent as text: %v, which a column with fractions may round", c.name, c.wide)
	case c.numbers() > 0 && isMissingMark(c.other.text):
		notice("column %q is sent as text: %v; if that means no value, give --null '%s'", c.name, c.other, c.other.text)
	case mostlyNumbers:
		notice("column %q is sent as text: %v", c.name, c.other)
	case amount.Match(c.other.text):
		notice("column %q is sent as text: %v, and only numbers without a unit fit a numeric column", c.name, c.other)
	case localDate.Match(c.other.text):
		notice("column %q is sent as text: %v, and only dates like 2024-01-31 fit a date column", c.name, c.other)
	}
}
