// Package warn keeps a log readable when trouble repeats. A Limiter stands before
// warnings that clients can cause at any rate, and Throttle bounds the whole log,
// however many tables, lanes or parts say the same.
package warn
