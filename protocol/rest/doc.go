// Package rest is the HTTP door for records. It turns requests under /v1/topics/
// into broker calls, for the principal that the request's context carries.
//
// It knows nothing of where records come from, or of how tables are written.
package rest
