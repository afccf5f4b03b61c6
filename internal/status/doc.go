// Package status is a node's HTTP face (health, readiness, metrics, the
// state of its tables and the status page) and the client that commands use to reach it. Both sides
// share the types here, which are the wire format. It does not know how a node
// is put together.
package status
