// Package rawjson takes JSON apart without decoding it, so that values keep their
// bytes, and finds the ends of objects in a stream of them.
//
// It knows nothing of what the JSON means.
package rawjson
