// Package entry is the format of the WAL's entries: a header that says who
// sent a batch and how it is read, then the batch as it arrived, a Kafka record
// batch that may still be compressed. Every door builds this one kind of
// entry, and message sets from before Kafka 0.11 are converted to it.
//
// The broker checks a batch by the rules by which the lakewriter reads it, so
// a batch that was acknowledged can be read. The package does not look inside
// keys and values.
package entry
