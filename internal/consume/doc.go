// Package consume holds the types in which the doors ask the broker for a topic's
// records. It has no behaviour, and knows nothing of the WAL or of any protocol.
package consume
