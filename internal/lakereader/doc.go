// Package lakereader reads Delta tables for people: which tables a lake has,
// and the rows of a table or a loose Parquet file as JSON. It streams, prints
// every value exactly, and refuses by name what it would misread. It never
// writes, and needs no server.
package lakereader
