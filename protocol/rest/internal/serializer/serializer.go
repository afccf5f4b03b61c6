package serializer

import (
	"encoding/binary"
	"sync"

	"lakeward/internal/schemas"
	"lakeward/protocol/rest/internal/rawjson"
)

const (
	// depthMax is the nesting that the table path reads.
	depthMax = 64
	// cachedBytesMax bounds the text whose compiled form, many times its size, is kept.
	cachedBytesMax = 2 << 20
	overheadBytes  = 512
)

// Room is told how much memory a value needs in all, before that is used. Its error
// ends the work, and is returned as it is.
type Room func(sizeBytes int) error

// Serializer writes the values of one schema. It is safe for concurrent use.
type Serializer interface {
	// Name is the full name of the schema's record or first message, or empty.
	Name() string
	// Serialize returns the value behind the prefix that names the schema's id.
	Serialize(id int32, value rawjson.Value, room Room) ([]byte, error)
}

func prefix(id int32) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

// Cache compiles schemas. The zero value is ready, and safe for concurrent use.
type Cache struct {
	// compiling keeps clients' schemas from taking more than a core.
	compiling sync.Mutex

	mu        sync.Mutex
	compiled  map[identity]Serializer
	sizeBytes int
}

// identity is a source's text or, if that is not all of it, the source.
type identity struct {
	kind   schemas.Kind
	text   string
	source *schemas.Source
}

func (c *Cache) known(id identity) Serializer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compiled[id]
}

// Get returns the serializer of a source whose texts have that size in all.
func (c *Cache) Get(source *schemas.Source, sizeBytes int) (s Serializer, err error) {
	id := identity{source: source}
	if len(source.References) == 0 {
		id = identity{kind: source.Kind, text: source.Text}
	}
	if s = c.known(id); s != nil {
		return s, nil
	}
	c.compiling.Lock()
	defer c.compiling.Unlock()
	if s = c.known(id); s != nil {
		return s, nil
	}
	sizeBytes += overheadBytes
	switch source.Kind {
	case schemas.Avro:
		s, err = compileAvro(source)
	case schemas.Protobuf:
		s, err = compileProtobuf(source)
	default:
		checker := new(jsonSerializer)
		s, err = checker, checker.compile(source)
		sizeBytes += checker.instructions
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sizeBytes += sizeBytes; c.compiled == nil || c.sizeBytes > cachedBytesMax {
		c.compiled, c.sizeBytes = map[identity]Serializer{}, sizeBytes
	}
	c.compiled[id] = s
	return s, nil
}
