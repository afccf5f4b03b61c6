package upkeep

import (
	"strconv"
	"time"
)

// Records expire a file at a time, so a merge spans at most this part of their retention.
const spansPerRetention = 4

// ExpiryPartition keeps apart the files whose records expire at different times.
func ExpiryPartition(h History, retention time.Duration) string {
	return strconv.FormatInt(h.Newest.UnixMilli()/max(retention.Milliseconds()/spansPerRetention, 1), 10)
}

// Expired returns the files whose every record is older than the retention, and when
// the next one will be; that time is zero if there is none. A file without a time stays.
func Expired(files []File, retention time.Duration, now time.Time) (expired []File, next time.Time) {
	for _, f := range files {
		switch at := f.Newest.Add(retention); {
		case f.Newest.UnixMilli() <= 0:
		case !at.After(now):
			expired = append(expired, f)
		case next.IsZero() || at.Before(next):
			next = at
		}
	}
	return expired, next
}
