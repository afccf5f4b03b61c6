// Package tail is what the two ends of GET /v1/tables/{table}/tail agree on: where a
// tail starts, its events, and a record's form as JSON. Follow is the client.
//
// It knows nothing of the WAL or of any format. A Decoder does.
package tail
