package lane

import "errors"

// Damaged reports whether a claim failed for a missing or changed object, which no other claimer could get past.
func Damaged(err error) bool { return errors.Is(err, errDamaged) }
