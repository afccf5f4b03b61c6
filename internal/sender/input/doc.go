// Package input reads JSON, CSV and Parquet files as JSON records, in constant
// memory. Open checks all that it can before Read gives the first record. It
// changes no value without a notice, and where a file can be read in two ways it
// fails with the option that settles it. It knows nothing of the server.
package input
