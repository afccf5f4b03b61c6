package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestFlushDoesNotWaitForTheInterval(t *testing.T) {
	r := newRig(t)
	r.settings.CommitInterval = time.Hour
	r.start().land("t", `{"n":1}`)
	r.send("t", `{"n":2}`, `{"n":`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.must(r.writer.Flush(ctx, "t"))
	r.expect("t", "n", "1 2")
	r.expect("t~rejected", "value", `{"n":`)
	r.must(r.writer.Flush(ctx, "never written"))
}

func TestFlushSaysWhyRecordsStay(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.must(r.writer.Pause(t.Context(), "t"))
	r.must(r.writer.Flush(t.Context(), "t"))
	r.send("t", `{"n":2}`)
	r.writer.Reconfigure("t")
	if err := r.writer.Flush(t.Context(), "t"); !strings.Contains(fmt.Sprint(err), "paused") {
		t.Errorf("a paused table: %v", err)
	}
	r.expect("t", "n", "1")

	r.setHook(func(context.Context, string, string, func() error) error { return errors.New("no route to the lake") })
	r.must(r.writer.Resume(t.Context(), "t"))
	r.awaitState("t", stateRetrying, "no route")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := r.writer.Flush(ctx, "t"); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "no route") {
		t.Errorf("a failing lake: %v", err)
	}
	r.hook.Store(nil)
	r.must(r.writer.Flush(t.Context(), "t"))
	r.expect("t", "n", "1 2")
}

func TestRestartsLoseAndRepeatNothing(t *testing.T) {
	r := newRig(t).start()
	var want []string
	for n := range 200 {
		want = append(want, fmt.Sprint(n))
		r.send("t", fmt.Sprintf(`{"n":%d}`, n))
		if r.writer.Reconfigure("t"); n%10 == 0 {
			r.must(r.writer.Flush(t.Context(), "t"))
		}
	}
	r.land("t")
	r.expect("t", "n", strings.Join(want, " "))
}
