package node

func (n *Node) openMQTT(doorSetup) doorServer { return closedDoor("mqtt") }
