// Package values converts numbers and text to the values of typed columns,
// without allocating. A conversion is faithful or reports false; the only losses
// are a fraction's rounding to a float and digits below a microsecond.
package values
