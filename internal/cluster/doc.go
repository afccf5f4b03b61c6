// Package cluster makes a node a member of a pool. It holds the node's lane under
// a lease, takes over the lanes of nodes that are gone, and carries calls to whichever
// node holds a lane. It only decides who should claim a lane: the store's seals keep
// two holders from both acknowledging. It knows nothing of producers or tables.
package cluster
