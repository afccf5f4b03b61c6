// Package naming says which key belongs to which column, and names new columns.
// Two keys share a column only if they differ in nothing but case.
package naming
