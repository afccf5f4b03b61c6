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
	// At most one of these is set.
	builtIn  *registry.Registry
	existing *remote.Client
}

// connectRegistry checks the settings of an existing registry, and sends nothing.
func (n *Node) connectRegistry(c config.Registry) (err error) {
	if c.URL == "" {
		return c.Check()
	}
	n.schemas.existing, err = remote.Connect(c)
	return err
}

func (n *Node) openRegistry(s *storage) (err error) {
	o := s.registry
	if err := remote.Claim(context.Background(), n.log, s.origin, o.Logger); err != nil {
		return err
	}
	if n.schemas.existing == nil {
		if n.schemas.builtIn, err = registry.Open(n.log, o); err == nil {
			n.schemas.Resolver, n.schemas.close, n.schemas.find = n.schemas.builtIn, n.schemas.builtIn.Close, n.schemas.builtIn.Find
		}
		return err
	}
	existing, err := remote.Open(n.log, remote.Options{Client: n.schemas.existing, Origin: s.origin, Wait: o.Wait, MemoryBytes: o.MemoryBytes, Logger: o.Logger})
	if err == nil {
		n.schemas.Resolver, n.schemas.close, n.schemas.find = existing, existing.Close, existing.Find
	}
	return err
}

// findSchema may be called once the node is ready.
func (n *Node) findSchema(ctx context.Context, principal *auth.Principal, q registry.Query) (registry.Found, error) {
	return n.schemas.find(ctx, principal, q)
}

func (n *Node) registryRoutes(mux *http.ServeMux) {
	registry.Mount(mux, func() (*registry.Registry, error) {
		if n.schemas.existing != nil {
			return nil, registry.ErrOff
		}
		if err := n.ready(); err != nil {
			return nil, err
		}
		return n.schemas.builtIn, nil
	})
}
