// Package zerobus is the gRPC door. It speaks the Zerobus Ingest protocol, and
// has the token route that Zerobus's clients call first.
//
// It acknowledges an offset only once all messages up to it are durable, and
// stores nothing behind a message that it has refused. It never looks inside a record.
//
// It needs a broker, and so is no more meant for embedding than that is.
package zerobus
