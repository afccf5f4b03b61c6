// Package coordination is the part of etcd that a pool uses: keys with revisions,
// compare-and-swap, and leases. It says who should act; nothing that was
// acknowledged depends on it. It knows nothing of lanes or producers.
package coordination
