// Package node wires the WAL, the broker, the doors and the lakewriter into one
// running node, and stops them in the order that loses nothing. It leaves the
// process alone (signals, output, the runtime's limits), so several nodes can
// run in one test.
package node
