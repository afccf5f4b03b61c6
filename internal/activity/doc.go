// Package activity is what a node remembers of its last minutes, for the status page: what
// came in, what was refused and what was committed. All of it is bounded, and none of it durable.
// It is noted as things happen, so an idle node does no work for it.
package activity
