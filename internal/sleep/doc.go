// Package sleep waits for a time, but no longer than a context lasts.
package sleep
