// Package mqtt is the door for MQTT 3.1.1 and 5 publishers. Each message becomes
// a record, and nothing can be subscribed to.
//
// The messages that have arrived on a connection are stored together. They are
// acknowledged in order, and only once they are durable; what is not stored is
// never acknowledged. A client that stalls holds up only itself. The package
// knows nothing of the WAL or of how tables are written.
//
// It needs a broker, and so is no more meant for embedding than that is.
package mqtt
