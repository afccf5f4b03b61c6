// Package clustertest installs a real etcd, of the oldest release that Lakeward
// supports, and starts it on loopback for tests.
package clustertest
