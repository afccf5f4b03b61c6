// Package decode turns records into rows of a table's schema, in one pass and
// with no allocation per record. Every value ends in its column or in _rescued,
// or its record ends among the rejected rows with a reason. It does no I/O.
package decode
