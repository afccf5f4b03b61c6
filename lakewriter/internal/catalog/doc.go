// Package catalog registers and finds Delta tables in Hive Metastore, Unity Catalog
// and Glue.
//
// It changes an entry only if that is external, is a Delta table and points at the
// table in question, and then only its columns. Every call has a time-out and a bound
// on its answer. The package knows nothing of the WAL, and never touches a table's files.
package catalog
