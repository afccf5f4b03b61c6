// Package bulk stores large values in append-only files, for a log whose index
// is elsewhere. A value is copied once, into a buffer from which it is both
// written to the disk and read while it is fresh.
//
// Buffers, offsets and lengths are aligned for direct I/O, and no block with a
// wanted record is written again, so a crash cannot tear what was synced. The package does not
// know which values are still wanted.
package bulk
