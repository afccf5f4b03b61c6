// Package check finds out, without a server, whether a node's lakes, tables and
// WAL are sound, and where sample records would go. It goes on past a problem,
// and leaves nothing behind but a salvaged data directory that was asked for.
package check
