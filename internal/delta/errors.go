package delta

import (
	"errors"
	"fmt"
)

// The errors that waiting does not cure. Match them with errors.Is.
var (
	// ErrUnsupported is a table that uses something Lakeward cannot honour.
	ErrUnsupported = errors.New("the table uses an unsupported feature")
	// ErrChanged is a table that was dropped, replaced or rolled back.
	ErrChanged = errors.New("the table's history has changed")
	// ErrTooLarge is a commit that could not be read back.
	ErrTooLarge = errors.New("the commit is too large")
	// ErrDamaged is a log with a missing version or a file that does not parse.
	ErrDamaged = errors.New("the table's log is damaged")
)

// kindError matches one of the errors above without repeating its text.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

func errorOf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// lasting reports whether err is a fact about the table rather than the store.
func lasting(err error) bool {
	return errors.Is(err, ErrUnsupported) || errors.Is(err, ErrChanged) || errors.Is(err, ErrDamaged)
}
