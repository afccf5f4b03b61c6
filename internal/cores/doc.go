// Package cores says how many goroutines may compute at once, and keeps room
// beside them for those that only pass requests along.
package cores
