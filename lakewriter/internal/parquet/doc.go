// Package parquet turns column buffers into Parquet files. Encoders make row
// groups in parallel; a File strings them together and adds the footer. It
// can also copy the row groups of a file that it wrote, without decoding them.
//
// Files hold version 1 data pages, in the plain, dictionary and (for integers)
// delta encodings, with zstd where it pays. Every statistic that is written
// is true, and there is no page index. The package knows no record format, no
// store and no Delta log.
package parquet
