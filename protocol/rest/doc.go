// Package rest is the HTTP door for records: our own routes under /v1/, tails among them,
// Zerobus's insert route and Confluent REST Proxy's produce routes. It turns
// requests into broker calls, for the principal that the request's context carries.
//
// It knows nothing of where records come from, or of how tables are written.
//
// It needs a broker, and so is no more meant for embedding than that is.
package rest
