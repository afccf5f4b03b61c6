// Package importer copies topics from a Kafka cluster to a running server.
//
// It keeps no state. The server holds a cursor for each source partition and
// moves it in the same append as the records, so any number of importers can
// be started and killed without a gap or a duplicate.
//
// It reaches the server only over HTTP, and puts no secret into its output.
package importer
