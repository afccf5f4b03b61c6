package node

import "net/http"

func (n *Node) repairRoutes(*http.ServeMux) {}
