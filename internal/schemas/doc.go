// Package schemas has the terms that the registry and the table path share. Its
// subpackages parse each kind of schema and judge compatibility; none of them
// reads a record or does I/O.
package schemas
