// Package cutoff puts a last limit on a store's requests. Uploads, readers and
// clean-ups outlive the context that they began with, but keep its values, so a
// limit that travels as a value still reaches them.
package cutoff
