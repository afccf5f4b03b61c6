package tcp

import "fmt"

// Drop is why the server closes a connection.
type Drop struct {
	// Reason is one of a few fixed words.
	Reason  string
	Message string
}

func (d *Drop) Error() string { return d.Message }

// Dropf returns a Drop whose message speaks of the client as "it".
func Dropf(reason, format string, args ...any) error {
	return &Drop{reason, fmt.Sprintf(format, args...)}
}

// ErrIdle ends the wait for a request. It is counted, and not logged.
var ErrIdle error = &Drop{"idle", "it was idle"}
