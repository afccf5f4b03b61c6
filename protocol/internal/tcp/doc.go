// Package tcp is what the doors that read their own sockets share: accepting
// within bounds, TLS, the time for authenticating, time-outs for slow clients,
// and closing at a quiet moment, without losing an answer. It knows nothing of what
// the bytes mean.
package tcp
