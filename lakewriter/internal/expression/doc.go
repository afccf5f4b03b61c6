// Package expression evaluates the part of Spark SQL in which tables usually state
// their constraints, generated columns and defaults.
//
// It gives Spark's result or refuses to compile: where that result depends on a
// setting of Spark's other than the time zone, it does not choose. It knows nothing
// of records or column buffers, and evaluating allocates nothing.
package expression
