package avro

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

type object = map[string]any

// decodeJSON reads a schema's text, which may have a BOM and, as in Java, comments.
func decodeJSON(text string) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(blankComments([]byte(strings.TrimPrefix(text, "\ufeff")))))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("it is not JSON: %w at byte %d", err, syntax.Offset-1)
		}
		return nil, errors.New("it is not JSON: the text ends too soon")
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("there is text after its end at byte %d", end)
	}
	return tree, nil
}

// blankComments overwrites comments with spaces, so that positions stay.
func blankComments(b []byte) []byte {
	inString := false
	for i := 0; i < len(b); i++ {
		length := 0
		switch rest := b[i:]; {
		case b[i] == '"':
			inString = !inString
		case inString && b[i] == '\\':
			i++
		case inString:
		case bytes.HasPrefix(rest, []byte("//")):
			if length = bytes.IndexAny(rest, "\r\n"); length < 0 {
				length = len(rest)
			}
		case bytes.HasPrefix(rest, []byte("/*")):
			inside := bytes.Index(rest[2:], []byte("*/"))
			if inside < 0 {
				return b
			}
			length = inside + len("/**/")
		}
		for j := range length {
			b[i+j] = ' '
		}
	}
	return b
}
