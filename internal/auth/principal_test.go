package auth

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRights(t *testing.T) {
	p := NewPrincipal("ada", Grants{Read: []string{"*"}, Write: []string{"a.*", "b"}, Admin: []string{"c[0-9]"}})
	reader := NewPrincipal("bo", Grants{Read: []string{"a*"}})
	for i, c := range []struct {
		err     error
		allowed bool
	}{
		{p.Check(Write, "a.x"), true},
		{p.Check(Write, "ax"), false},
		{p.Check(Write, "b"), true},
		{p.Check(Write, "B"), false},
		{p.Check(Write, "bb"), false},
		{p.Check(Write, "c1"), true},
		{p.Check(Admin, "c1"), true},
		{p.Check(Admin, "b"), false},
		{p.Check(Read, "not/a/name"), true},
		{p.CheckAll(Read), true},
		{p.CheckAll(Write), false},
		{p.CheckAny(Admin), true},
		{reader.CheckAny(Write), false},
		{reader.CheckAll(Read), false},
		{Anonymous.CheckAll(Admin), true},
		{FromContext(t.Context()).CheckAny(Read), false},
	} {
		if c.allowed && c.err != nil || !c.allowed && !errors.Is(c.err, ErrForbidden) {
			t.Errorf("case %d: got %v", i, c.err)
		}
	}
	if n := testing.AllocsPerRun(100, func() { _ = errors.Join(p.Check(Write, "c1"), p.Throttle(t.Context(), time.Time{}, 1)) }); n != 0 {
		t.Errorf("%v allocations for an allowed request", n)
	}
}

func TestThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPrincipal("ada", Grants{BytesPerSecond: 1000})
		took := func(patience time.Duration, size int, want error) time.Duration {
			start := time.Now()
			if err := p.Throttle(t.Context(), start.Add(patience), size); !errors.Is(err, want) {
				t.Errorf("%d bytes: got %v, want %v", size, err, want)
			}
			return time.Since(start)
		}
		if d := took(0, 11_000, nil); d != 0 {
			t.Errorf("a request of eleven seconds' allowance waited %v", d)
		}
		if d := took(4*time.Second, 1e6, ErrRateLimited); d != 4*time.Second {
			t.Errorf("refused after %v, not at the deadline", d)
		}
		if d := took(time.Minute, 0, nil); d != 6*time.Second {
			t.Errorf("the rest of the debt took %v", d)
		}

		time.Sleep(time.Hour) // It saves up one second's allowance, not an hour's.
		start := time.Now()
		var connections sync.WaitGroup
		for range 4 {
			connections.Go(func() {
				for range 10 {
					took(time.Minute, 500, nil)
				}
			})
		}
		connections.Wait()
		if d := time.Since(start); d != 18500*time.Millisecond {
			t.Errorf("four connections sent 20,000 bytes in %v", d)
		}
	})
}
