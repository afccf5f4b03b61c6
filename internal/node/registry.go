package node

import "net/http"

func (n *Node) registryRoutes(*http.ServeMux) {}
