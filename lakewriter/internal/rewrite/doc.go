// Package rewrite turns stored rows into mended ones: columns take new types, and
// rescued values move into the columns that now hold them. A value that needs no
// change is copied, never decoded again. Whether a value fits is the decoder's word.
// Every value ends in a column or in _rescued. The package does no I/O.
package rewrite
