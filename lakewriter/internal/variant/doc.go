// Package variant turns JSON into Parquet's Variant encoding, exactly or not at all.
//
// A variant is two byte strings, its value and its metadata. Column buffers hold both
// in one cell, so that all but the Parquet files see a plain column of bytes.
package variant
