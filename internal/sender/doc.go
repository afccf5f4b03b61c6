// Package sender sends the records of files to a running server, over its HTTP
// door. It checks the files before it sends anything, keeps their order, and
// stores each record once however often a request is repeated. Whenever it stops,
// its result says how to go on without a gap or a repeat.
package sender
