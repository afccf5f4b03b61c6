package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"lakeward/internal/config"
)

const (
	sampleBytesMax   = 4 << 20
	sampleRecordsMax = 10_000
	blanks           = " \t\r\n"
)

// record is a value, and the line of the sample at which it starts.
type record struct {
	value []byte
	line  int
}

// readSample undoes what saving records in a file did to them.
func readSample(from io.Reader, format config.Format) ([]record, error) {
	data, err := io.ReadAll(io.LimitReader(from, sampleBytesMax+1))
	if err != nil {
		return nil, fmt.Errorf("%w; give --sample a file of records", err)
	}
	if len(data) > sampleBytesMax {
		return nil, fmt.Errorf("it is over the limit of %d MiB; take its first records, with 'head' for example", sampleBytesMax>>20)
	}
	if format != config.FormatBytes {
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		if data, _, err = transform.Bytes(unicode.BOMOverride(withoutMark(data)), data); err != nil {
			return nil, fmt.Errorf("%w; save it as UTF-8", err)
		}
		if !bytes.Contains(data, []byte("\n")) {
			data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
		}
	}
	switch records := split(data, format == config.FormatAuto || format == config.FormatJSON); {
	case len(records) == 0:
		return nil, errors.New("it has no records; put one on each line")
	case len(records) > sampleRecordsMax:
		return nil, fmt.Errorf("it has more than %d records; take its first ones, with 'head' for example", sampleRecordsMax)
	default:
		return records, nil
	}
}

// withoutMark knows UTF-16 that has no byte order mark by two ASCII characters.
// Other text is left as it is, so that the decoder judges its bytes.
func withoutMark(data []byte) transform.Transformer {
	switch {
	case len(data) < 4:
	case data[0] != 0 && data[1] == 0 && data[2] != 0 && data[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case data[0] == 0 && data[1] != 0 && data[2] == 0 && data[3] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

// split takes a record from each line that is not blank. With asJSON, an object
// may span lines, and a sample that is one array gives its elements.
func split(data []byte, asJSON bool) (records []record) {
	line, counted := 1, 0
	add := func(start, end int) {
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		records = append(records, record{data[start:end], line})
	}
	if asJSON && bytes.HasPrefix(bytes.TrimLeft(data, blanks), []byte("[")) && json.Valid(data) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		_, _ = decoder.Token() // The text is valid.
		for element := (json.RawMessage{}); decoder.More() && len(records) <= sampleRecordsMax && decoder.Decode(&element) == nil; {
			add(int(decoder.InputOffset())-len(element), int(decoder.InputOffset()))
		}
		return records
	}
	for at := 0; at < len(data) && len(records) <= sampleRecordsMax; {
		end := lineEnd(data, at)
		text := bytes.TrimLeft(data[at:end], blanks)
		if asJSON && bytes.HasPrefix(text, []byte("{")) && !json.Valid(text) {
			var object json.RawMessage
			if decoder := json.NewDecoder(bytes.NewReader(data[at:])); decoder.Decode(&object) == nil && bytes.Contains(object, []byte("\n")) {
				end = at + int(decoder.InputOffset())
				add(at, end)
				at = len(data) - len(bytes.TrimLeft(data[end:], ", \t"))
				continue
			}
		}
		if len(text) > 0 {
			add(at, at+len(bytes.TrimSuffix(data[at:end], []byte("\r"))))
		}
		at = end + 1
	}
	return records
}

func lineEnd(data []byte, at int) int {
	if i := bytes.IndexByte(data[at:], '\n'); i >= 0 {
		return at + i
	}
	return len(data)
}
