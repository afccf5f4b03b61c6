// Package faults holds the whole node to its promises under faults.
//
// Model producers and consumers run against the real broker, WAL and lakewriter on
// crashable file systems, through several lives of the process. A seed decides the
// workload, the settings and the faults; the goroutines' interleaving is the
// scheduler's, so a failing seed may need several runs to fail again.
//
// The pool files do the same for several whole nodes, with a simulated store, etcd,
// network and balancer between them. They run on testing/synctest's clock, so leases
// and time-outs have their real lengths and cost no time.
package faults
