package node

import (
	"net/http"

	"lakeward/internal/registry"
	"lakeward/internal/schemas"
)

// resolver lets the writer be made before the WAL is open. It is filled in before
// the writer gets its log, and so before it is read.
type resolver struct {
	schemas.Resolver
	builtIn *registry.Registry
	close   func()
}

func (n *Node) openRegistry(s *storage) (err error) {
	if n.schemas.builtIn, err = registry.Open(n.log, s.registry); err != nil {
		return err
	}
	n.schemas.Resolver, n.schemas.close = n.schemas.builtIn, n.schemas.builtIn.Close
	return nil
}

func (n *Node) registryRoutes(mux *http.ServeMux) {
	registry.Mount(mux, func() (*registry.Registry, error) {
		if err := n.ready(); err != nil {
			return nil, err
		}
		return n.schemas.builtIn, nil
	})
}
