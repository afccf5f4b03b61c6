package simulated

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/cluster/coordination"
)

func hasKey(t *testing.T, s *Server) bool {
	t.Helper()
	record, err := s.Connect().Get(t.Context(), "k")
	if err != nil {
		t.Fatal(err)
	}
	return record.Revision > 0
}

func TestFatesOfAWrite(t *testing.T) {
	for fate, want := range map[Fate]struct{ failed, atOnce, inTheEnd bool }{
		Served: {false, true, true}, Lost: {true, false, false}, Unanswered: {true, true, true}, Late: {true, false, true},
	} {
		s := New()
		c := s.Connect()
		c.Intercept(func(context.Context, Call) Fate { return fate })
		_, _, err := c.Swap(t.Context(), "k", 0, nil, coordination.Forever)
		got := want
		got.failed, got.atOnce = err != nil, hasKey(t, s)
		s.Deliver()
		if got.inTheEnd = hasKey(t, s); got != want {
			t.Errorf("fate %d: got %+v, want %+v", fate, got, want)
		}
	}
}

func TestLeasesUnderOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		c := s.Connect()
		hold := func() coordination.Lease {
			lease, _ := c.Grant(t.Context(), time.Second)
			if _, swapped, err := c.Swap(t.Context(), "k", 0, nil, lease); !swapped {
				t.Fatal("no swap:", err)
			}
			return lease
		}
		lease := hold()
		s.Stop()
		time.Sleep(time.Minute)
		s.Start()
		if time.Sleep(time.Second / 2); !hasKey(t, s) {
			t.Error("a restart did not renew the lease")
		}

		c.Cut()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := c.Renew(ctx, lease); !errors.Is(err, context.DeadlineExceeded) || hasKey(t, s) {
			t.Errorf("a client that is cut off kept its lease: %v", err)
		}
		c.Mend()

		lease = hold()
		c.Lapse()
		if err := c.Renew(t.Context(), lease); !errors.Is(err, coordination.ErrLapsed) || hasKey(t, s) {
			t.Errorf("the lease outlived Lapse: %v", err)
		}
	})
}
