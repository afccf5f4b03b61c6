// Package jsonscan finds and validates JSON tokens in place, without allocating.
// Its grammar is RFC 8259 in valid UTF-8, plus the bare NaN, Infinity and
// -Infinity that Python writes. It knows nothing of columns.
package jsonscan
