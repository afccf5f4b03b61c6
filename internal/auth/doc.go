// Package auth decides who a client is and what it may do, for every door.
//
// It knows no wire protocol, and puts no secret into an error or a log.
package auth
