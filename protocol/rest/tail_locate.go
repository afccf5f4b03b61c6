package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"lakeward/broker"
	"lakeward/internal/consume"
	"lakeward/internal/definitions"
	"lakeward/internal/tail"
)

// locate reads the request, and sets where the tail starts and ends.
func (t *tailer) locate() (start tail.Start, err error) {
	from, until, err := t.parse()
	if err = cmp.Or(definitions.CheckName(t.topic), err); err != nil {
		return start, fmt.Errorf("%w: %w", errRequest, err)
	}
	ctx, cancel := t.bounded()
	defer cancel()
	t.at.Log = tail.Origin(t.broker.ID())
	var bounds consume.Bounds
	if t.at.Topic, err = t.topicOrigin(ctx); err == nil {
		bounds, err = t.consumer.Bounds(ctx, t.topic)
	}
	resumes := from.Kind == tail.FromPosition
	switch {
	case err != nil && (!resumes || !errors.Is(err, broker.ErrUnknownTopic)):
		return start, err
	case resumes && from.Position.Log != t.at.Log:
		return start, fmt.Errorf("%w: it is from another server or data directory; start a new tail", errReplaced)
	case resumes && from.Position.Topic != t.at.Topic:
		return start, fmt.Errorf("%w: it is from another table, or from before topic %q was deleted; start a new tail", errReplaced, t.topic)
	case err != nil:
		return start, err
	}
	if t.until = until; until < 0 {
		t.until = bounds.Stable
	}
	start.Shortened, err = t.seek(ctx, from, bounds)
	start.Offset, start.First, start.End = t.at.Next, bounds.Start, bounds.Stable
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: it had no time to find the start", errBusy)
	}
	return start, err
}

// parse returns a negative until for the topic's end.
func (t *tailer) parse() (from tail.From, until int64, err error) {
	query, err := url.ParseQuery(t.URL.RawQuery)
	if err != nil {
		return from, 0, err
	}
	for name, values := range query {
		if name != "from" && name != "until" || len(values) > 1 {
			return from, 0, fmt.Errorf("a tail takes one from and one until, and the query has %d of %.64q", len(values), name)
		}
	}
	switch text := query.Get("until"); {
	case !query.Has("until"):
		until = math.MaxInt64
	case text == "end":
		until = -1
	default:
		if until, err = strconv.ParseInt(text, 10, 64); err != nil || until < 0 {
			return from, 0, fmt.Errorf("until is %.64q; give end, or the offset before which to stop", text)
		}
	}
	if id := t.Header.Get("Last-Event-ID"); id != "" {
		from.Kind = tail.FromPosition
		from.Position, err = tail.ParsePosition(id)
	} else if query.Has("from") {
		from, err = tail.ParseFrom(query.Get("from"))
	} else if query.Has("until") {
		from.Kind = tail.FromStart
	}
	return from, until, err
}

func (t *tailer) topicOrigin(ctx context.Context) (string, error) {
	// This refuses a stranger before anything says whether the topic exists.
	if _, err := t.consumer.Bounds(ctx, t.topic); err != nil {
		return "", err
	}
	topics, errs := t.stream.FindTopics(ctx, []string{t.topic})
	if errs[0] != nil {
		return "", errs[0]
	}
	return tail.Origin(string(topics[0].ID[:])), nil
}

func (t *tailer) seek(ctx context.Context, from tail.From, bounds consume.Bounds) (shortened bool, err error) {
	switch from.Kind {
	case tail.FromNow:
		t.at.Next = bounds.Stable
	case tail.FromStart:
		t.at.Next = bounds.Start
	case tail.FromLast:
		t.at.Next = max(bounds.Start, bounds.Stable-from.Offset)
		return bounds.Start > max(0, bounds.Stable-from.Offset), nil
	case tail.FromOffset:
		if t.at.Next = from.Offset; from.Offset > bounds.End {
			return false, fmt.Errorf("%w: table %q ends at offset %d, before %d; write a time like 2026-01-31T09:30:00Z", errRequest, t.topic, bounds.End, from.Offset)
		}
	case tail.FromPosition:
		if t.at = from.Position; t.at.Next >= bounds.Start {
			return false, t.checkHistory(ctx, bounds)
		}
	case tail.FromAgo:
		return t.seekTime(ctx, time.Now().Add(-from.Ago), bounds)
	case tail.FromTime:
		return t.seekTime(ctx, from.Time, bounds)
	}
	if t.at.Next < bounds.Start {
		return false, t.expired(bounds)
	}
	return false, nil
}

func (t *tailer) expired(bounds consume.Bounds) error {
	return fmt.Errorf("%w: table %q can be tailed from offset %d, not %d; what lies between is in the table, and a longer retention keeps more",
		errExpired, t.topic, bounds.Start, t.at.Next)
}

// checkHistory makes sure that the record before the position is the one that the client has had.
func (t *tailer) checkHistory(ctx context.Context, bounds consume.Bounds) error {
	same := t.at.Next <= bounds.End
	if last := t.at.Next - 1; same && t.at.IngestedMicros != 0 && last >= bounds.Start {
		b, _, err := t.peek(ctx, last)
		if err != nil && !errors.Is(err, consume.ErrOutOfRange) {
			return err
		}
		same = err != nil || b.Count > 0 && b.Offset <= last && b.IngestedMicros == t.at.IngestedMicros
	}
	if !same {
		return fmt.Errorf("%w: the data directory has since been restored from a backup; start a new tail", errReplaced)
	}
	return nil
}

// seekTime halves the offsets, as ingest times never run backwards. Producers' own timestamps may.
func (t *tailer) seekTime(ctx context.Context, at time.Time, bounds consume.Bounds) (shortened bool, _ error) {
	// All below low is earlier, if it is not the start, and nothing from high on is.
	low, high := bounds.Start, bounds.Stable
	for shortened = low > 0; low < high; {
		middle := low + (high-low)/2
		b, next, err := t.peek(ctx, middle)
		for err == nil && b.Count == 0 && next < high {
			b, next, err = t.peek(ctx, next)
		}
		switch {
		case errors.Is(err, consume.ErrOutOfRange):
			low, shortened = middle+1, true
			if now, err := t.consumer.Bounds(ctx, t.topic); err == nil {
				low = max(low, now.Start)
			}
		case err != nil:
			return false, err
		case b.Count > 0 && time.UnixMicro(b.IngestedMicros).Before(at):
			low, shortened = b.Offset+int64(b.Count), false
		default:
			high = middle
		}
	}
	t.at.Next = low
	return shortened, nil
}

// peek describes the first batch from an offset on. Without one, it says how far it looked.
func (t *tailer) peek(ctx context.Context, from int64) (first consume.Batch, next int64, _ error) {
	places := []consume.Place{{Label: consume.AllLabels, From: from}}
	_, err := t.consumer.Read(ctx, consume.Read{Topic: t.topic, Committed: true, Places: places}, func(_ int, b *consume.Batch) bool {
		first = consume.Batch{Offset: b.Offset, Count: b.Count, IngestedMicros: b.IngestedMicros}
		return false
	})
	return first, places[0].Next, errors.Join(err, places[0].Err, ctx.Err())
}
