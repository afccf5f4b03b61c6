package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"lakeward/internal/entry"
	"lakeward/lakewriter/internal/avro"
	"lakeward/lakewriter/internal/decode"
	"lakeward/lakewriter/internal/protobuf"
	"lakeward/lakewriter/internal/rewrite"
	"lakeward/lakewriter/internal/typed"
)

const (
	// compiledPerTextByte is about the most memory that a byte of a schema takes once compiled.
	compiledPerTextByte = 64
	// keptSchemaBytesMax bounds the schemas that a repair remembers.
	keptSchemaBytesMax = 16 * entry.SchemaBytesMax
)

// streamSchemas compiles once each schema that entries hold. It is safe for concurrent use.
type streamSchemas struct {
	// memoryBytes bounds the compiled schemas, except that two of any size have room.
	memoryBytes int64

	mu        sync.Mutex
	compiled  map[entry.Reading]func() (typed.Message, error)
	textBytes int
}

func (s *streamSchemas) compile(r entry.Reading) (typed.Message, error) {
	r.EpochMicros = false
	s.mu.Lock()
	result := s.compiled[r]
	if result == nil {
		s.makeRoom(len(r.Schema))
		result = sync.OnceValues(func() (typed.Message, error) {
			if r.Format == entry.Avro {
				return avro.CompileBare(r.Schema)
			}
			return protobuf.CompileMessage([]byte(r.Schema))
		})
		s.compiled[r], s.textBytes = result, s.textBytes+len(r.Schema)
	}
	s.mu.Unlock()
	return result()
}

// makeRoom forgets schemas at random, which still spares most compiling when streams take turns.
func (s *streamSchemas) makeRoom(textBytes int) {
	if s.compiled == nil {
		s.compiled = map[entry.Reading]func() (typed.Message, error){}
	}
	for r := range s.compiled {
		fits := int64(s.textBytes+textBytes)*compiledPerTextByte <= s.memoryBytes
		if len(s.compiled) < 2 || fits && len(s.compiled) < compiledMax {
			return
		}
		delete(s.compiled, r)
		s.textBytes -= len(r.Schema)
	}
}

func (t *table) keptSchemaName(digest string) string {
	return t.name + "/" + stagingDir + "/schema-" + digest
}

// keepSchemas puts the schemas of rejected records in the lake, by their digests. It comes
// before the commit that lets the WAL drop them.
func (p *pass) keepSchemas(ctx context.Context, schemas map[string]string) error {
	for digest, schema := range schemas {
		if p.keptSchemas[digest] {
			continue
		}
		name := p.keptSchemaName(digest)
		err := p.store.PutIfAbsent(ctx, name, []byte(schema))
		if errors.Is(err, fs.ErrExist) {
			err = p.store.Settle(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("keeping the schema of rejected records: %w", err)
		}
		p.keptSchemas[digest] = true
	}
	return nil
}

var errSchemaGone = errors.New("the schema of the record's stream is missing or damaged")

// keptSchemas reads schemas back for rejected records. One that is gone has the empty text.
type keptSchemas struct {
	byDigest  map[string]string
	textBytes int
}

// restore gives a rejected record's batch its reading.
func (k *keptSchemas) restore(ctx context.Context, t *table, r *rewrite.Rejected) error {
	r.Batch.Reading = entry.Reading{Format: r.Stamp.Format, EpochMicros: r.Stamp.EpochMicros}
	digest := r.Stamp.SchemaDigest
	if digest == "" {
		return nil
	}
	schema, known := k.byDigest[digest]
	if !known {
		data, err := t.store.Get(ctx, t.keptSchemaName(digest))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if schema = string(data); decode.SchemaDigest(schema) != digest {
			schema = ""
		}
		if k.byDigest == nil || k.textBytes > keptSchemaBytesMax {
			*k = keptSchemas{byDigest: map[string]string{}}
		}
		k.byDigest[digest], k.textBytes = schema, k.textBytes+len(digest)+len(schema)
	}
	if r.Batch.Reading.Schema = schema; schema == "" {
		return fmt.Errorf("%w; put back %s", errSchemaGone, t.store.Location(t.keptSchemaName(digest)))
	}
	return nil
}
