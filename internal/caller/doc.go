// Package caller makes a command's requests to a running server, and words their
// failures. It never retries: only the command knows what may be sent twice.
package caller
