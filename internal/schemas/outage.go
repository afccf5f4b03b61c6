package schemas

import "errors"

// ErrLongOutage marks a look-up that failed for want of a registry which is no longer
// waited for. It says nothing about the schema.
var ErrLongOutage = errors.New("the schema registry has been unreachable")
