// Package infer decides which columns a table gains. It observes the JSON values
// that had no column and adds nullable fields for them. It never changes the
// type of a column that exists.
package infer
