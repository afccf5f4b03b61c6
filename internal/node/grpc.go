package node

import "net/http"

func (n *Node) openGRPC(doorSetup) doorServer { return closedDoor("grpc") }

func (n *Node) tokenRoutes(*http.ServeMux) {}
