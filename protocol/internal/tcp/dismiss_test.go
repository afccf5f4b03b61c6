package tcp

import (
	"bufio"
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"lakeward/internal/cluster/load"
)

func TestTheMomentAtWhichADismissedConnectionCloses(t *testing.T) {
	const dismissal, ms = 2 * time.Second, time.Millisecond
	for name, c := range map[string]struct {
		// These count from the dismissal. The client sends a byte every 7 ms.
		sendsUntil, owedUntil, earliest, latest time.Duration
	}{
		"an idle one, after a gap":          {-time.Second, 0, quietGap, quietGap},
		"a busy one, when it pauses":        {300 * ms, 0, 290*ms + quietGap, 310*ms + quietGap},
		"one that waits, after its answer":  {-time.Second, 420 * ms, 420*ms + quietGap, 420*ms + 2*quietGap},
		"one that never pauses, regardless": {time.Hour, time.Hour, quietWaitMax, quietWaitMax + quietGap},
	} {
		synctest.Test(t, func(t *testing.T) {
			roster, zero := new(load.Roster), time.Now().Add(dismissal)
			port, _ := NewPort(Options{Protocol: "Test", StallTimeout: time.Minute, Roster: roster})
			time.AfterFunc(dismissal, roster.Drain)
			server, client := net.Pipe()
			go func() {
				for err := error(nil); err == nil && time.Since(zero) < c.sendsUntil; time.Sleep(7 * ms) {
					_, err = client.Write([]byte{1})
				}
			}()
			port.ServeConn(t.Context(), server, func(_ context.Context, s *Socket) {
				s.Enlist(false)
				input := bufio.NewReader(s)
				var err error
				for ; err == nil; _, _ = input.Discard(input.Buffered()) {
					err = s.NextRequest(input, time.Hour, func() bool { return time.Since(zero) < c.owedUntil })
				}
				if after := time.Since(zero); !errors.Is(err, ErrDismissed) || after < c.earliest || after > c.latest {
					t.Errorf("%s: after %v: %v", name, after, err)
				}
			})
			if time.Sleep(time.Second); roster.Len() != 0 {
				t.Errorf("%s: it is still listed", name)
			}
		})
	}
}
