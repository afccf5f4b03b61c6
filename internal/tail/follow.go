package tail

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/caller"
	"lakeward/internal/terminal"
)

const (
	// silenceMax is how long a connection may bring nothing, not even a keep-alive.
	silenceMax    = 3 * KeepAlive
	shortestPause = 50 * time.Millisecond
	longestPause  = time.Second
)

var errSilent = fmt.Errorf("nothing came for %v", silenceMax)

// Options says what to follow, and for how long.
type Options struct {
	Client *http.Client
	// Server is a URL without a trailing slash.
	Server, Table string
	From          From
	// Count, unless 0, ends the tail after so many records. ToEnd ends it where the table ended as it began.
	Count int64
	ToEnd bool
	// RetryFor is how long a server that has been reached may then be away.
	RetryFor time.Duration
	// Notice tells the user why no records come, or that some are missing.
	Notice func(text string)
}

// Follow writes a table's records as JSON Lines, each once, through any number of
// reconnections. It returns nil when it has done what the options ask.
func Follow(ctx context.Context, o Options, out io.Writer) error {
	f := &follower{Options: o, out: bufio.NewWriterSize(out, 64<<10), pause: shortestPause}
	if o.ToEnd {
		f.until = "end"
	}
	for {
		err := f.connect(ctx)
		if flushErr := f.out.Flush(); flushErr != nil {
			return flushErr
		}
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if err := f.bear(err); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(f.pause):
			f.pause = min(2*f.pause, longestPause)
		}
	}
}

type follower struct {
	Options
	out  *bufio.Writer
	line []byte

	// lastID is that of the last event that has been dealt with.
	lastID, until string
	written       int64
	// reached says that a Lakeward has answered, and awaited that it had no such table.
	reached, awaited bool
	// awaySince is zero unless the tail has broken off and not moved since.
	awaySince time.Time
	pause     time.Duration
}

// stopped is a tail that the server has ended.
type stopped struct {
	Code string
	Text string `json:"error"`
}

func (s *stopped) Error() string { return s.Text }

// bear returns nil if the tail should be tried again.
func (f *follower) bear(err error) error {
	passing := false
	if s, ok := errors.AsType[*stopped](err); ok {
		// A token's file may hold a newer one. If not, the next request is refused.
		f.reached, passing = true, s.Code == "unavailable" || s.Code == "unauthenticated"
	} else if failed, ok := errors.AsType[*caller.Failure](err); ok {
		f.reached = f.reached || failed.Ours
		if passing = failed.Passing && f.reached; failed.Code == "unknown_table" && !f.ToEnd {
			f.await()
			return nil
		}
	}
	switch {
	case !passing:
		return err
	case f.awaySince.IsZero() && f.RetryFor > 0:
		f.awaySince = time.Now()
		f.Notice(fmt.Sprintf("%v (trying again for %v)", err, f.RetryFor))
	case time.Since(f.awaySince) >= f.RetryFor:
		if at, idErr := ParsePosition(f.lastID); idErr == nil {
			return fmt.Errorf("%w\nTo go on at offset %d, use --from %s", err, at.Next, f.lastID)
		}
		return err
	}
	return nil
}

// await notes that the table has yet to be created. All its records will then be new.
func (f *follower) await() {
	if !f.awaited {
		f.Notice(fmt.Sprintf("there is no table %q; waiting for its first record", f.Table))
	}
	if f.awaited, f.awaySince = true, (time.Time{}); f.From.Kind == FromNow || f.From.Kind == FromLast {
		f.From = From{Kind: FromStart}
	}
}

// connect follows the table for as long as one connection lasts.
func (f *follower) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	query := url.Values{"from": {f.From.String()}}
	if f.until != "" {
		query.Set("until", f.until)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.Server+"/v1/tables/"+url.PathEscape(f.Table)+"/tail?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "lakeward-tail")
	if f.lastID != "" {
		request.Header.Set("Last-Event-ID", f.lastID)
	}
	silence := time.AfterFunc(silenceMax, func() { cancel(errSilent) })
	defer silence.Stop()
	response, failed := caller.Open(f.Client, request, http.StatusOK)
	if failed != nil {
		return failed
	}
	defer func() { _ = response.Body.Close() }()
	if !strings.HasPrefix(response.Header.Get("Content-Type"), ContentType) {
		return caller.Foreign(request, response.StatusCode)
	}
	f.reached = true
	var outcome error
	silence.Stop()
	err = scanEvents(&watchedStream{response.Body, f, silence, time.Now()}, func(e *event) (more bool) {
		more, outcome = f.take(e)
		return more
	})
	if err != nil {
		return caller.Unanswered(request, err)
	}
	return outcome
}

func (f *follower) take(e *event) (more bool, err error) {
	switch e.name {
	case "":
		f.line = append(terminal.Append(f.line[:0], e.data), '\n')
		if _, err := f.out.Write(f.line); err != nil {
			return false, err
		}
		f.written++
		f.recovered()
	case StartEvent:
		var start Start
		if err := json.Unmarshal(e.data, &start); err != nil {
			return false, fmt.Errorf("the tail's first event: %w; %s", err, caller.CheckServer)
		}
		if f.until == "end" {
			f.until = strconv.FormatInt(start.End, 10)
		}
		if start.Shortened {
			f.Notice(fmt.Sprintf("starting at offset %d, as older records are no longer kept; 'lakeward cat' prints the whole table", start.Offset))
		}
	case EndEvent:
		return false, nil
	case StopEvent:
		s := &stopped{Text: "the server ended the tail"}
		_ = json.Unmarshal(e.data, s) // Without a code it is final.
		return false, s
	}
	if e.id != "" {
		f.lastID = e.id
	}
	return f.Count == 0 || f.written < f.Count, nil
}

func (f *follower) recovered() { f.awaySince, f.pause = time.Time{}, shortestPause }

// watchedStream flushes the output before it waits, and counts only that wait as the server's silence.
type watchedStream struct {
	body     io.Reader
	follower *follower
	silence  *time.Timer
	opened   time.Time
}

func (w *watchedStream) Read(p []byte) (int, error) {
	if err := w.follower.out.Flush(); err != nil {
		return 0, err
	}
	w.silence.Reset(silenceMax)
	defer w.silence.Stop()
	n, err := w.body.Read(p)
	// A tail that keeps stopping at one record is not healthy because it keeps starting.
	if n > 0 && time.Since(w.opened) >= KeepAlive/2 {
		w.follower.recovered()
	}
	return n, err
}
