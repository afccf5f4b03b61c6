// Package peer carries calls between the nodes of a pool, as HTTP/2 over TLS 1.3.
// Each process makes a key that is never stored, and its address names that key. So
// whoever can write a node's address to etcd is trusted, and nobody else; there is no
// authority, no name to match and no date to expire. It knows nothing of what calls mean.
package peer
