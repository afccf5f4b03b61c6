package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/google/uuid"

	"lakeward/internal/schemas"
	"lakeward/wal"
)

// overheadBytes is what a part or an id costs in memory beside its text.
const overheadBytes = 512

// part is one schema, stored under the digest of its JSON.
type part struct {
	Kind schemas.Kind `json:"type"`
	Text string       `json:"text"`
	// References holds digests, by name.
	References map[string]string `json:"references,omitempty"`
}

// naming is what an id or a GUID means.
type naming struct {
	ID     int32     `json:"id"`
	GUID   uuid.UUID `json:"guid,omitzero"`
	Digest string    `json:"digest"`
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// kept is the schemas that were fetched from one origin. It is safe for concurrent use.
type kept struct {
	log      *wal.Log
	prefix   string
	bytesMax int64
	// known is by schemas.Ref, and holds only what is durable.
	known sync.Map

	mu        sync.Mutex
	sources   map[string]*schemas.Source // by digest
	sizeBytes int64
}

func keptPrefix(origin string) string { return "d/fetched/" + digestOf([]byte(origin))[:32] + "/" }

func openKept(log *wal.Log, origin string, bytesMax int64) (*kept, error) {
	k := &kept{log: log, prefix: keptPrefix(origin), bytesMax: bytesMax, sources: map[string]*schemas.Source{}}
	damaged := func(key []byte) error {
		return fmt.Errorf("fetched schema %q in the WAL is damaged; restore the data directory from a backup", key)
	}
	parts := map[string]part{}
	err := log.State([]byte(k.prefix+"part/"), func(key, value []byte) error {
		var p part
		if json.Unmarshal(value, &p) != nil {
			return damaged(key)
		}
		parts[digestOf(value)], k.sizeBytes = p, k.sizeBytes+int64(len(value)+overheadBytes)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return k, log.State([]byte(k.prefix+"name/"), func(key, value []byte) error {
		var n naming
		if json.Unmarshal(value, &n) != nil {
			return damaged(key)
		}
		// One that a salvage has left without a part is fetched again.
		if source := link(n.Digest, parts, k.sources); source != nil {
			k.known.Store(schemas.Ref{ID: n.ID, GUID: n.GUID}, source)
		}
		k.sizeBytes += overheadBytes
		return nil
	})
}

// link returns the one Source of a digest. Digests cannot form a cycle.
func link(digest string, parts map[string]part, sources map[string]*schemas.Source) *schemas.Source {
	p, ok := parts[digest]
	if sources[digest] != nil || !ok {
		return sources[digest]
	}
	source := &schemas.Source{Kind: p.Kind, Text: p.Text, References: map[string]*schemas.Source{}}
	for name, digest := range p.References {
		if source.References[name] = link(digest, parts, sources); source.References[name] == nil {
			return nil
		}
	}
	sources[digest] = source
	return source
}

func plain(ref schemas.Ref) schemas.Ref {
	if ref.GUID != uuid.Nil {
		ref.ID = 0
	}
	return ref
}

func (k *kept) find(ref schemas.Ref) *schemas.Source {
	found, _ := k.known.Load(plain(ref))
	source, _ := found.(*schemas.Source)
	return source
}

// keep makes a schema durable with all its parts, and only then known.
func (k *kept) keep(ctx context.Context, ref schemas.Ref, digest string, parts map[string]part) (*schemas.Source, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if source := k.find(ref); source != nil {
		return source, nil
	}
	ref = plain(ref)
	values, growth := map[string]any{"name/" + ref.String(): naming{ref.ID, ref.GUID, digest}}, int64(0)
	for digest, p := range parts {
		if k.sources[digest] == nil {
			values["part/"+digest] = p
		}
	}
	encoded := map[string][]byte{}
	for key, value := range values {
		encoded[key], _ = json.Marshal(value)
		growth += int64(len(encoded[key]) + overheadBytes)
	}
	if k.sizeBytes+growth > k.bytesMax {
		return nil, final{fmt.Errorf("fetched schemas may take %d bytes, and there is no room for it; give the server more --memory", k.bytesMax)}
	}
	err := k.log.Append(func(tx *wal.Tx) {
		for key, value := range encoded {
			tx.Set([]byte(k.prefix+key), value)
		}
	}).Wait(ctx)
	if err != nil {
		return nil, err
	}
	k.sizeBytes += growth
	source := link(digest, parts, k.sources)
	k.known.Store(ref, source)
	return source, nil
}
