// Package watermark works out how far a table's event time has come, and which rows
// are late. It reads decoded columns and knows nothing of formats or of storage. All
// its times are milliseconds since 1970, and its only clock is the records' ingest time,
// so a backlog gives the same result whenever it is worked off.
package watermark
