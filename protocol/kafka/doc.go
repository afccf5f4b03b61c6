// Package kafka is the door for Kafka producers and consumers. It presents one broker that
// leads every partition, and turns requests into calls on the broker.
//
// Requests on a connection are pipelined and answered in order. A length field
// allocates nothing, and a client that stalls holds up only itself. Each
// request has a file, named for it. The package knows nothing of the WAL or of
// tables.
//
// It needs a broker, and so is no more meant for embedding than that is.
package kafka
