package rawjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func rebuild(v Value) (_ any, err error) {
	switch v.Kind() {
	case Null:
		return nil, nil
	case Boolean:
		return v[0] == 't', nil
	case Number:
		return json.Number(v), nil
	case String:
		text, err := v.Text()
		return string(text), err
	case Array:
		list := []any{}
		for element := range v.Elements() {
			value, err := rebuild(element)
			if list = append(list, value); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	object := map[string]any{}
	for quoted, member := range v.Members() {
		name, err := quoted.Text()
		if err != nil {
			return nil, err
		}
		if object[string(name)], err = rebuild(member); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func FuzzValueAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		bom + " {\"a\" : [ 1 ,-2e3,true, null ,{},[ ]],\r\n\"}\\\"\":\"\\\\\"} ", `"\ud83d\ude00\\ud83d"`, `"\ud83d"`, `7`, `{"a":}`, "\"\xff\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := Parse(text)
		if err != nil {
			return
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte(bom))))
		decoder.UseNumber()
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		if got, err := rebuild(v); err == nil && !reflect.DeepEqual(got, want) || err != nil && !bytes.Contains(bytes.ToLower(text), []byte(`\ud`)) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestHalfACharacterIsRefused(t *testing.T) {
	for text, refused := range map[string]bool{`"\ud83d"`: true, `"\ude00\ud83d"`: true, `"\ud83dx"`: true, `"\ud83d\ude00"`: false, `"\\ud83d"`: false} {
		if got, err := Value(text).Text(); (err != nil) != refused {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

func split(text string, step int) (objects []string, failed bool) {
	var splitter Splitter
	var rest []byte
	for piece := range slices.Chunk([]byte(text), step) {
		for rest = append(rest, piece...); ; {
			object, after, err := splitter.Next(rest)
			if err != nil {
				return objects, true
			}
			if rest = after; object == nil {
				break
			}
			objects = append(objects, string(object))
		}
	}
	return objects, false
}

func FuzzSplitterIgnoresHowBytesArrive(f *testing.F) {
	f.Add(`{"a":"}\"","b":[{}]}`, "\r\n"+bom+`{} ,{}`, uint8(0))
	f.Fuzz(func(t *testing.T, first, rest string, step uint8) {
		text := first + rest
		want, wantFailed := split(text, len(text)+1)
		if got, failed := split(text, int(step)+1); !slices.Equal(got, want) || failed != wantFailed {
			t.Errorf("in pieces %q, %v; at once %q, %v", got, failed, want, wantFailed)
		}
		if first = strings.Trim(first, space); json.Valid([]byte(first)) && first[0] == '{' && (len(want) == 0 || want[0] != first) {
			t.Errorf("got %q; want %q first", want, first)
		}
	})
}
