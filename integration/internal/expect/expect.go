package expect

import (
	"context"
	"testing"
	"time"
)

// Patience bounds every wait. It is far beyond what a busy machine needs.
const Patience = 3 * time.Minute

// Polling returns a function that waits for a condition, and looks at it once an interval.
func Polling(interval time.Duration) func(t testing.TB, what string, condition func() bool) {
	return func(t testing.TB, what string, condition func() bool) {
		t.Helper()
		for deadline := time.Now().Add(Patience); !condition(); time.Sleep(interval) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s", what)
			}
		}
	}
}

// Patient returns a context that ends after Patience, or with the test.
func Patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
