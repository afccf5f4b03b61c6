// Package retention decides which committed entries the WAL keeps for consumers.
//
// Each topic keeps what its settings allow. When room is short, the topics that keep
// most give way first, and early enough that admission never has to count them. It
// can only expire what the table path has trimmed, and knows nothing of consumers.
package retention
