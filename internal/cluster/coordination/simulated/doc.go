// Package simulated is an etcd in memory, for tests: a [Server] with revisions and
// leases, and clients whose calls can be lost, delayed or left unanswered. It starts
// no goroutine that outlasts a call, and works inside testing/synctest.
package simulated
