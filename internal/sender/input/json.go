package input

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// jsonReader finds the objects in JSON Lines, in arrays, or in any run of the two.
type jsonReader struct {
	text     *bufio.Reader
	line     int64
	previous byte
	record   []byte
	// bare has the places in record of words that start as NaN and Infinity do.
	bare []int
}

// readJSON gives each object without its white space. Its values keep their text.
func readJSON(text *bufio.Reader, c *charset, skip lines, emit Emit) error {
	r := jsonReader{text: text, line: 1}
	var arrayLine int64
	for {
		b, err := r.next()
		switch {
		case errors.Is(err, io.EOF) && arrayLine > 0:
			return fmt.Errorf("line %d: the array that starts here never ends; if the file is cut off, fetch it again", arrayLine)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case skip.has(r.line):
		case b == '{':
			line := r.line
			if err := r.object(); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
			if err := c.verify(r.record, line); err != nil {
				return err
			}
			if err := r.validate(); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
			if err := emit(r.record, line); err != nil {
				return err
			}
		case b == '[' && arrayLine == 0:
			arrayLine = r.line
		case b == ']' && arrayLine > 0:
			arrayLine = 0
		case b == byteOrderMark[0] && startsWith(text, []byte(byteOrderMark[1:])):
			// Files that were joined have one each.
			_, _ = text.Discard(len(byteOrderMark) - 1)
		case b == '/' || b == '#':
			return fmt.Errorf("line %d: JSON has no comments; remove this one, or leave it out with --skip-lines", r.line)
		case !isSpace(b) && b != ',' && b != endOfFileMark && b != recordSeparator:
			rest, _ := text.Peek(text.Buffered())
			rest, _, _ = bytes.Cut(rest, []byte("\n"))
			return fmt.Errorf("line %d: a record must be a JSON object, and %s is not; leave it out with --skip-lines, or give --format csv if the file is not JSON", r.line, excerpt(bytes.TrimSpace(append([]byte{b}, rest...))))
		}
	}
}

// unwrapAdvice says how to take records out of an object, if it seems to hold some.
func unwrapAdvice(record []byte) string {
	var members map[string]json.RawMessage
	if json.Unmarshal(record, &members) != nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		switch value := members[name]; {
		case bytes.HasPrefix(value, []byte("[{")) && bytes.Contains(value, []byte("},{")):
			return fmt.Sprintf("if the items of %s are the records, take them out, as jq -c '.data[]' does", excerpt([]byte(name)))
		case bytes.HasPrefix(value, []byte(`{"0":`)):
			return `if pandas wrote it, give to_json orient="records"`
		}
	}
	return ""
}

const (
	// endOfFileMark is what DOS programs end a file with.
	endOfFileMark = 0x1a
	// recordSeparator comes before each record of jq --seq.
	recordSeparator = 0x1e
)

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

func (r *jsonReader) next() (byte, error) {
	b, err := r.text.ReadByte()
	if b == '\r' || b == '\n' && r.previous != '\r' {
		r.line++
	}
	r.previous = b
	return b, err
}

// object reads on from an opening brace to the bracket that matches it.
func (r *jsonReader) object() error {
	r.record, r.bare = append(r.record[:0], '{'), r.bare[:0]
	var inString, escaped, spaced bool
	for depth := 1; depth > 0; {
		if inString && !escaped {
			r.record = appendRun(r.record, r.text, '"', '\\')
		}
		b, err := r.next()
		switch {
		case err != nil && errors.Is(err, io.EOF):
			return r.unfinished(errors.New("the record that starts here never ends; if the file is cut off, fetch it again"))
		case err != nil:
			return err
		case len(r.record) >= RecordBytesMax:
			return r.unfinished(fmt.Errorf("the record is larger than the limit of %d MiB; if it wraps the records, take them out, as jq -c '.data[]' does", RecordBytesMax>>20))
		case inString && (b == '\n' || b == '\r'):
			return r.unfinished(errors.New(`the record is not valid JSON: a line ends within a string; close the string, or write the line break as \n`))
		case inString:
			inString, escaped = escaped || b != '"', !escaped && b == '\\'
		case isSpace(b):
			spaced = true
			continue
		case b == '"':
			inString = true
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		case b == 'N' || b == 'I':
			r.bare = append(r.bare, len(r.record))
		}
		// Without the space, "1 2" would pass as a number.
		if spaced && isWord(b) && isWord(r.record[len(r.record)-1]) {
			r.record = append(r.record, ' ')
		}
		r.record, spaced = append(r.record, b), false
	}
	return nil
}

func isWord(b byte) bool {
	return b != '"' && b != ',' && b != ':' && b != '{' && b != '}' && b != '[' && b != ']'
}

// unfinished prefers a fault within what was read, as that is why no end was found.
func (r *jsonReader) unfinished(otherwise error) error {
	err := json.NewDecoder(bytes.NewReader(r.strict())).Decode(new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return r.invalid(syntax)
	}
	return otherwise
}

func (r *jsonReader) validate() error {
	strict := r.strict()
	if json.Valid(strict) {
		return nil
	}
	err := json.Unmarshal(strict, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return r.invalid(syntax)
	}
	return err
}

func (r *jsonReader) invalid(cause *json.SyntaxError) error {
	const contextBytes = 30
	end := min(int(cause.Offset), len(r.record))
	return fmt.Errorf("the record is not valid JSON: %w, at the end of %#q; mend it, or leave it out with --skip-lines", cause, bytes.ToValidUTF8(r.record[max(0, end-contextBytes):end], nil))
}

// strict returns the record with an empty array in the place of each NaN and
// Infinity, which Python writes and the server takes.
func (r *jsonReader) strict() []byte {
	if len(r.bare) == 0 {
		return r.record
	}
	masked := bytes.Clone(r.record)
	for _, at := range r.bare {
		for _, word := range []string{"NaN", "-Infinity", "Infinity"} {
			start := at
			if word[0] == '-' {
				start--
			}
			if bytes.HasPrefix(masked[start:], []byte(word)) {
				copy(masked[start:], "["+"        "[:len(word)-2]+"]")
			}
		}
	}
	return masked
}
