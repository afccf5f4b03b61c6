// Package cluster tests pools of real nodes on a real etcd, MinIO and HAProxy,
// with real producers, and has delta-rs read the result. It runs on Linux, where
// every 127.x.y.z is a loopback address.
//
// Each scenario has a small form, and a full one behind -full. With -local, the
// test binary is `make cluster`.
package cluster
