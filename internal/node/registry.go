package node

import (
	"context"
	"net/http"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/registry"
	"lakeward/internal/registry/remote"
	"lakeward/internal/schemas"
)

// resolver lets the writer be made before the WAL is open. It is filled in before
// the writer gets its log, and so before it is read.
type resolver struct {
	schemas.Resolver
	close func()
	find  func(context.Context, *auth.Principal, registry.Query) (registry.Found, error)
	// builtIn is nil if the node uses an existing registry.
	builtIn *registry.Registry
}

// connectRegistry checks the settings of an existing registry, and sends nothing.
func (n *Node) connectRegistry(c config.Registry) (err error) {
	if c.URL == "" {
		return c.Check()
	}
	n.existingRegistry, err = remote.Connect(c)
	return err
}

func (t *term) openRegistry(s *storage) (err error) {
	o := s.registry
	if err := remote.Claim(context.Background(), t.log, s.origin, o.Logger); err != nil {
		return err
	}
	if t.existingRegistry == nil {
		if t.schemas.builtIn, err = registry.Open(t.log, o); err == nil {
			t.schemas.Resolver, t.schemas.close, t.schemas.find = t.schemas.builtIn, t.schemas.builtIn.Close, t.schemas.builtIn.Find
		}
		return err
	}
	existing, err := remote.Open(t.log, remote.Options{Client: t.existingRegistry, Origin: s.origin, Wait: o.Wait, MemoryBytes: o.MemoryBytes, Logger: o.Logger})
	if err == nil {
		t.schemas.Resolver, t.schemas.close, t.schemas.find = existing, existing.Close, existing.Find
	}
	return err
}

// findSchema may be called once the node is ready.
func (t *term) findSchema(ctx context.Context, principal *auth.Principal, q registry.Query) (registry.Found, error) {
	return t.schemas.find(ctx, principal, q)
}

func (t *term) registryRoutes(mux *http.ServeMux) {
	registry.Mount(mux, func() (*registry.Registry, error) {
		if t.existingRegistry != nil {
			return nil, registry.ErrOff
		}
		if err := t.serving(); err != nil {
			return nil, err
		}
		return t.schemas.builtIn, nil
	})
}
