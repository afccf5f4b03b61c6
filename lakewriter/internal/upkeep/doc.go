// Package upkeep decides which of a table's files to merge, and which rejected
// ones have expired. It promises that rows keep their order and are rewritten only
// a few times. All that it needs to remember is in the tags of the merged files.
// It does no I/O and reads no clock.
package upkeep
