package catalog

import (
	"encoding/binary"
	"maps"
	"slices"
)

// The types of Thrift's binary protocol.
const (
	thriftStop   = 0
	thriftBool   = 2
	thriftByte   = 3
	thriftDouble = 4
	thriftI16    = 6
	thriftI32    = 8
	thriftI64    = 10
	thriftString = 11
	thriftStruct = 12
	thriftMap    = 13
	thriftSet    = 14
	thriftList   = 15
	thriftUUID   = 16
)

// value is a well-formed Thrift value, still encoded. So an entry goes back to the
// metastore with all its fields, of whatever version, which generated code would drop.
// Read as another type than its own, a value is that type's zero.
type value struct {
	kind byte
	data []byte
}

// fields is a struct, by field id.
type fields map[int16]value

func number(n int32) value { return value{thriftI32, binary.BigEndian.AppendUint32(nil, uint32(n))} }

func text(s string) value { return value{thriftString, append(number(int32(len(s))).data, s...)} }

func list(kind byte, items ...value) value {
	data := binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(items)))
	for _, item := range items {
		data = append(data, item.data...)
	}
	return value{thriftList, data}
}

func textMap(m map[string]string) value {
	data := binary.BigEndian.AppendUint32([]byte{thriftString, thriftString}, uint32(len(m)))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		data = append(append(data, text(key).data...), text(m[key]).data...)
	}
	return value{thriftMap, data}
}

func (f fields) value() value {
	var data []byte
	for _, id := range slices.Sorted(maps.Keys(f)) {
		data = append(binary.BigEndian.AppendUint16(append(data, f[id].kind), uint16(id)), f[id].data...)
	}
	return value{thriftStruct, append(data, thriftStop)}
}

func (v value) number() int32 {
	if v.kind != thriftI32 {
		return 0
	}
	return int32(binary.BigEndian.Uint32(v.data))
}

func (v value) text() string {
	if v.kind != thriftString {
		return ""
	}
	return string(v.data[4:])
}

func (v value) fields() fields {
	f := fields{}
	if v.kind == thriftStruct {
		s := scanner{data: v.data}
		for kind := s.byte(); kind != thriftStop; kind = s.byte() {
			id := int16(s.integer(2))
			f[id] = s.value(kind, 0)
		}
	}
	return f
}

func (v value) items() (items []value) {
	if v.kind == thriftList {
		s := scanner{data: v.data}
		for kind, left := s.byte(), s.integer(4); left > 0; left-- {
			items = append(items, s.value(kind, 0))
		}
	}
	return items
}

func (v value) textMap() map[string]string {
	m := map[string]string{}
	if v.kind == thriftMap {
		s := scanner{data: v.data}
		for keys, values, left := s.byte(), s.byte(), s.integer(4); left > 0; left-- {
			key := s.value(keys, 0).text()
			m[key] = s.value(values, 0).text()
		}
	}
	return m
}
