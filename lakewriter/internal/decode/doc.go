// Package decode turns records into rows of a table's schema, in one pass and
// with no allocation per record. Every value ends in its column or in _rescued,
// or its record ends among the rejected rows with a reason. A record that has a
// schema is read by its format, through package typed. It does no I/O.
package decode
