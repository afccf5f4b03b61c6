// Package frame compresses Parquet pages into zstd frames (RFC 8878) that any
// decoder reads. It knows where a page's values start, which finds most of what
// a general search would in a fraction of the time, and leaves the pages on
// which that fails to the zstd package.
package frame
