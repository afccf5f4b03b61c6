package warn

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	window = time.Minute
	// troublesMax and eventsMax bound the lines with one message in a window. Events,
	// at the level info, get more, as they say who has changed what.
	troublesMax, eventsMax = 10, 100
	// messagesMax is above the number of messages that the program has. Should one
	// come to hold a client's text, all further ones count as one.
	messagesMax = 256
)

// Throttle passes on the first lines with each message in a minute, and then one
// that counts the rest. While next takes debug lines, it passes on everything.
// Call flush before the process exits, for the counts of the minute that has begun.
func Throttle(next slog.Handler) (_ slog.Handler, flush func()) {
	t := &tally{out: next}
	return throttled{next, t}, t.sumUp
}

type throttled struct {
	slog.Handler
	tally *tally
}

func (h throttled) WithAttrs(attributes []slog.Attr) slog.Handler {
	return throttled{h.Handler.WithAttrs(attributes), h.tally}
}

func (h throttled) WithGroup(name string) slog.Handler {
	return throttled{h.Handler.WithGroup(name), h.tally}
}

func (h throttled) Handle(ctx context.Context, r slog.Record) error {
	if h.Enabled(ctx, slog.LevelDebug) || h.tally.admit(kind{r.Level, r.Message}) {
		return h.Handler.Handle(ctx, r)
	}
	return nil
}

type kind struct {
	level   slog.Level
	message string
}

func (k kind) linesMax() int {
	if k.level < slog.LevelWarn {
		return eventsMax
	}
	return troublesMax
}

// tally counts the lines of one window, which begins with its first line.
type tally struct {
	out slog.Handler

	mu    sync.Mutex
	lines map[kind]int // nil between windows
}

func (t *tally) admit(k kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[kind]int{}
		time.AfterFunc(window, t.sumUp)
	}
	if t.lines[k] == 0 && len(t.lines) >= messagesMax {
		k.message = "various"
	}
	t.lines[k]++
	return t.lines[k] <= k.linesMax()
}

func (t *tally) sumUp() {
	t.mu.Lock()
	lines := t.lines
	t.lines = nil
	t.mu.Unlock()
	for k, count := range lines {
		if count > k.linesMax() {
			slog.New(t.out).Log(context.Background(), k.level, "left out lines that repeat", "message", k.message, "lines", count-k.linesMax())
		}
	}
}
