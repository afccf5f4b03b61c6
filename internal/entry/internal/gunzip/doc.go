// Package gunzip inflates a gzip member that is wholly in memory, which takes
// no window and no state between symbols, and so is faster than a stream's reader.
//
// It knows only what producers send: one member without optional header fields.
// It explains nothing that it declines, and leaves the verdict to a library.
package gunzip
