package node

import "net/http"

func (n *Node) importRoutes(*http.ServeMux) {}
