package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/registry"
	"lakeward/internal/schemas"
)

// fetchTimeout bounds a schema with all its references.
const fetchTimeout = time.Minute

// final is an error that asking again would not change.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// fetch gathers one schema with all that it refers to.
type fetch struct {
	client    *Client
	parts     map[string]part               // by digest
	digests   map[registry.Reference]string // without names
	started   int
	sizeBytes int
}

// fetch returns the digest of a schema, and its parts.
func (c *Client) fetch(ctx context.Context, ref schemas.Ref) (string, map[string]part, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	path := fmt.Sprintf("/schemas/ids/%d", ref.ID)
	if ref.GUID != uuid.Nil {
		path = "/schemas/guids/" + ref.GUID.String()
	}
	schema, err := c.schema(ctx, path)
	// A registry without GUIDs has no such route. For an id that means a wrong URL.
	if code := registry.CodeOf(err); code == registry.CodeNoSchema || code == http.StatusNotFound && ref.GUID != uuid.Nil && c.probe(ctx) == nil {
		return "", nil, final{registry.ErrUnknown}
	} else if err != nil {
		return "", nil, err
	}
	f := &fetch{client: c, parts: map[string]part{}, digests: map[registry.Reference]string{}}
	digest, err := f.add(ctx, schema, 0)
	if err != nil {
		return "", nil, err
	}
	if _, err := registry.Measure(link(digest, f.parts, map[string]*schemas.Source{})); err != nil {
		return "", nil, final{err}
	}
	return digest, f.parts, nil
}

// probe succeeds if a registry answers at the URL.
func (c *Client) probe(ctx context.Context) error { return c.get(ctx, "/schemas/types", new([]string)) }

func (f *fetch) add(ctx context.Context, schema registry.Schema, depth int) (string, error) {
	kind, err := registry.KindOf(schema.Kind)
	if err != nil {
		return "", final{err}
	}
	f.started, f.sizeBytes = f.started+1, f.sizeBytes+len(schema.Text)
	// A cycle ends here too.
	if depth > registry.DepthMax || f.started > registry.PartsMax || f.sizeBytes > registry.PartsBytesMax {
		return "", final{fmt.Errorf("its references go beyond %d levels, %d schemas or %d bytes; refer to less", registry.DepthMax, registry.PartsMax, registry.PartsBytesMax)}
	}
	p := part{kind, schema.Text, map[string]string{}}
	for _, reference := range schema.References {
		f.sizeBytes += len(reference.Name)
		target := registry.Reference{Subject: reference.Subject, Version: reference.Version}
		if f.digests[target] == "" {
			used, err := f.client.schema(ctx, versionPath(target.Subject, target.Version)+"?deleted=true")
			if code := registry.CodeOf(err); code == registry.CodeNoSubject || code == registry.CodeNoVersion {
				return "", final{fmt.Errorf("it refers to version %d of subject %.250q, which the schema registry does not have; register that", target.Version, target.Subject)}
			} else if err != nil {
				return "", err
			}
			if f.digests[target], err = f.add(ctx, used, depth+1); err != nil {
				return "", err
			}
		}
		p.References[reference.Name] = f.digests[target]
	}
	data, err := json.Marshal(p)
	f.parts[digestOf(data)] = p
	return digestOf(data), err
}
