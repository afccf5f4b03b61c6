// Package repair holds the terms in which the command, the HTTP route and the table
// writer speak of a repair, and the command lines that ask for one. It does no I/O.
package repair
