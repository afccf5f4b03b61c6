package registry

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/schemas"
	"lakeward/internal/schemas/avro"
	"lakeward/internal/schemas/jsonschema"
	"lakeward/internal/schemas/protobuf"
)

const (
	// parsedBytesMax bounds the text whose parsed form, many times its size, is cached.
	parsedBytesMax = 2 << 20
	// parsersMax keeps the registry from taking all cores from ingest.
	parsersMax = 2
)

// parsed is a schema of any kind.
type parsed interface{ Normal() string }

// parser is safe for concurrent use.
type parser struct {
	places *semaphore.Weighted

	mu        sync.Mutex
	cache     map[*schemas.Source]parsed
	sizeBytes int
}

// work runs what a client's schema can make slow, or make panic.
func (p *parser) work(ctx context.Context, do func() error) (err error) {
	if p.places.Acquire(ctx, 1) != nil {
		return refuse(codeUnavailable, "the registry has run out of time for this request; try again")
	}
	defer p.places.Release(1)
	defer func() {
		if cause := recover(); cause != nil {
			err = refuse(codeInvalidSchema, "the schema cannot be handled: %.200v; please report this", cause)
		}
	}()
	return do()
}

func (p *parser) parse(ctx context.Context, source *schemas.Source) (result parsed, _ error) {
	err := p.work(ctx, func() (err error) {
		switch source.Kind {
		case schemas.Avro:
			result, err = avro.Parse(source)
		case schemas.Protobuf:
			result, err = protobuf.Parse(source)
		default:
			result, err = jsonschema.Parse(source)
		}
		if err != nil {
			return refuse(codeInvalidSchema, "Invalid schema: %.4000v", err)
		}
		return nil
	})
	return result, err
}

// cached is parse for a registered schema.
func (p *parser) cached(ctx context.Context, source *schemas.Source) (parsed, error) {
	p.mu.Lock()
	result := p.cache[source]
	p.mu.Unlock()
	if result != nil {
		return result, nil
	}
	result, err := p.parse(ctx, source)
	if err != nil {
		return nil, err
	}
	size, _ := Measure(source)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sizeBytes += size + overheadBytes; p.cache == nil || p.sizeBytes > parsedBytesMax {
		p.cache, p.sizeBytes = map[*schemas.Source]parsed{}, size
	}
	p.cache[source] = result
	return result, nil
}

// cannotRead returns why reader cannot read all that writer, of the same kind, writes.
func cannotRead(reader, writer parsed) []string {
	switch reader := reader.(type) {
	case *avro.Schema:
		return reader.CanRead(writer.(*avro.Schema))
	case *protobuf.Schema:
		return reader.CanRead(writer.(*protobuf.Schema))
	case *jsonschema.Schema:
		return reader.CanRead(writer.(*jsonschema.Schema))
	}
	panic(fmt.Sprintf("a schema of type %T", reader))
}

// text returns a schema as a client asks for it. Protobuf is registered as source
// or as a descriptor in base64, and either must be served as the other.
func (p *parser) text(ctx context.Context, s *stored, format string) (string, error) {
	if s.Kind != schemas.Protobuf {
		return s.Text, nil
	}
	result, err := p.cached(ctx, s.source)
	if err != nil {
		return "", err
	}
	file := result.(*protobuf.Schema)
	if format == "serialized" {
		return file.Serialized(), nil
	}
	return file.Text(), nil
}
