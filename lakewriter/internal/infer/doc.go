// Package infer decides which columns a table gains. It observes the JSON values
// that had no column, and the types that writers' schemas and the settings declare,
// and adds nullable fields for them. It never changes the type of a column that
// exists, but says which are too narrow.
package infer
