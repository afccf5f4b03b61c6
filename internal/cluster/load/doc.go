// Package load measures how busy a node is, turns that into a weight for a
// balancer, and chooses the connections that a hot node gives up. It knows no
// protocol: each door closes a dismissed connection in its own way.
package load
