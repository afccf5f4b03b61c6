// Package object makes a store.Store of a cloud's bucket. It holds all that the
// clouds share: time-outs, retries, the probe of put-if-absent, uploads in parts
// and reading ahead. It knows no cloud's protocol and links no SDK.
package object
