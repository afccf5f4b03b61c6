package tail

import (
	"bufio"
	"bytes"
	"io"
)

// eventBytesMax is above the largest record as JSON.
const eventBytesMax = 1 << 30

// event is a server-sent event. Its data is valid until the next is read.
type event struct {
	name, id string
	data     []byte
}

// scanEvents visits each whole event until visit returns false. It returns io.EOF at the stream's end.
func scanEvents(stream io.Reader, visit func(*event) bool) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(make([]byte, 64<<10), eventBytesMax)
	lines.Split(wholeLines())
	var e event
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case len(lines.Bytes()) == 0:
			if len(e.data) > 0 && !visit(&e) {
				return nil
			}
			e = event{data: e.data[:0]}
		case string(field) == "data":
			if len(e.data)+len(value) > eventBytesMax {
				return bufio.ErrTooLong
			}
			e.data = append(e.data, value...)
		case string(field) == "event":
			e.name = string(value)
		case string(field) == "id":
			e.id = string(value)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

// wholeLines is bufio.ScanLines without a last line that was cut off, and searches a long line only once.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, _ bool) (int, []byte, error) {
		i := bytes.IndexByte(data[searched:], '\n')
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		i, searched = searched+i, 0
		return i + 1, bytes.TrimSuffix(data[:i], []byte("\r")), nil
	}
}
