package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A server that answers such a retry with an error makes clients bump their
// epoch and store the batch a second time.
func TestRetryOfALostAcknowledgementAfterAKill(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("events", `{"n":0}`)
	retried := newBatch(2, func(i int) []byte { return fmt.Appendf(nil, `{"n":%d}`, i+1) })
	first, err := dial(s.kafka)
	must(t, err)
	_, err = first.Write(slices.Concat(first.frame("events", retried), retried.records))
	must(t, err)
	s.awaitRows("events", 3) // The WAL may now forget the batch, but not its sequence.
	s.kill()
	_ = first.Close()

	s = serve(t, s.dir)
	second, err := dial(s.kafka)
	must(t, err)
	defer func() { _ = second.Close() }()
	second.id = first.id
	if answer, err := second.produce("events", retried); err != nil || answer.ErrorCode != 0 || answer.BaseOffset != 1 {
		t.Errorf("the retry got %+v, %v", answer, err)
	}
	s.stop()
	s.verify(claim{"events", []string{`{"n":0}`, `{"n":1}`, `{"n":2}`}})
}

// The wire leaves a batch's largest timestamp at 0, as old saramas leave it unset.
func TestRowTimesComeFromTheRecords(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	w, err := dial(s.kafka)
	must(t, err)
	defer func() { _ = w.Close() }()
	before := time.Now().Truncate(time.Millisecond)
	if answer, err := w.produce("events", events(1).compressed(kgo.GzipCompression())); err != nil || answer.ErrorCode != 0 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	after := time.Now()
	s.stop()
	rows := read[struct{ Timestamp time.Time }](s, "_meta.timestamp", "events")[0]
	if len(rows) != 1 || rows[0].Timestamp.Before(before) || rows[0].Timestamp.After(after) {
		t.Errorf("got %v for a record of %v", rows, before)
	}
}
