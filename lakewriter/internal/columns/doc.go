// Package columns holds rows as typed column buffers with Parquet's definition
// and repetition levels. Every decoder writes into them and the Parquet encoder
// reads them. It knows no record format and no file format.
package columns
