package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/auth"
	"lakeward/internal/store"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

func openCursor(t *testing.T, b *Broker, starts ...CursorStart) *Stream {
	t.Helper()
	s := b.NewStream(auth.Anonymous)
	if err := s.OpenCursors(t.Context(), "a", starts); err != nil {
		t.Fatal(err)
	}
	return s
}

func produceMoving(t *testing.T, s *Stream, moves ...Cursor) error {
	r := Request{Deadline: later()}
	for _, move := range moves {
		r.Batches = append(r.Batches, Batch{Topic: "a", Partition: int32(len(r.Batches)), Data: batchOf(1), Cursor: &move})
	}
	var errs []error
	for _, result := range s.Produce(t.Context(), r).Wait(later()) {
		errs = append(errs, result.Err)
	}
	return errors.Join(errs...)
}

func wantCursors(t *testing.T, s *Stream, want ...CursorState) {
	t.Helper()
	if got, err := s.Cursors(t.Context(), "a"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestCursorStoresEachStretchOnce(t *testing.T) {
	b := start(t, wal.Options{}, Options{})
	s := openCursor(t, b, CursorStart{Source: "s"})
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() {
			own := b.NewStream(auth.Anonymous)
			for from := range int64(50) {
				if err := produceMoving(t, own, Cursor{Source: "s", From: from, To: from + 1}); err != nil && !errors.Is(err, ErrCursorMoved) {
					t.Error(err)
				}
			}
		})
	}
	racers.Wait()
	wantCursors(t, s, CursorState{Source: "s", Position: 50, Records: 50, EndOffset: 50})
	if end := b.log.Extent("a").End; end != 50 {
		t.Errorf("the topic has %d records", end)
	}
}

func TestRefusedMovesChangeNothing(t *testing.T) {
	b := start(t, wal.Options{}, Options{})
	s := openCursor(t, b, CursorStart{Source: "s", Start: 5})
	if err := s.EnsurePartitions(t.Context(), "a", 2); err != nil {
		t.Fatal(err)
	}
	good := Cursor{Source: "s", From: 5, To: 6}
	for move, want := range map[Cursor]error{
		{Source: "s", From: 4, To: 6}:                                ErrCursorMoved,
		{Source: "s", From: 6, To: 7}:                                ErrCursorMoved,
		{Source: "other", To: 1}:                                     ErrCursorMoved,
		{Source: "s", From: 5, To: 5}:                                ErrInvalid,
		{Source: "s", From: 5, To: 6, Mark: strings.Repeat("m", 65)}: ErrInvalid,
	} {
		for _, err := range []error{produceMoving(t, s, move), produceMoving(t, s, move, good), s.MoveCursor(t.Context(), "a", move)} {
			if !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", move, err, want)
			}
		}
	}
	if err := produceMoving(t, s, good, good); !errors.Is(err, ErrInvalid) {
		t.Errorf("one move twice: %v", err)
	}
	wantCursors(t, s, CursorState{Source: "s", Start: 5, Position: 5})
	if end := b.log.Extent("a").End; end != 0 {
		t.Errorf("the topic has %d records", end)
	}
}

func TestCursorsSurviveACrash(t *testing.T) {
	fs, lake := vfs.NewCrashableMem(), store.Local(vfs.NewMem(), "/lake")
	open := func(fs vfs.FS) *Broker {
		log, err := wal.Open("data", wal.Options{FS: fs, MemoryBytes: 1})
		if err != nil {
			t.Fatal(err)
		}
		b, err := New(log, Options{Lake: lake})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = errors.Join(b.Close(), log.Close()) })
		return b
	}
	s := openCursor(t, open(fs), CursorStart{Source: "kept/0", Origin: "why", Start: 5}, CursorStart{Source: "gone/0"})
	forgotten, err := s.ForgetCursors(t.Context(), "a", "gone/")
	err = errors.Join(err, produceMoving(t, s, Cursor{Source: "kept/0", From: 5, To: 8}), s.MoveCursor(t.Context(), "a", Cursor{Source: "kept/0", From: 8, To: 9, Mark: "m"}))
	if err != nil || forgotten != 1 {
		t.Fatal(forgotten, err)
	}
	// Opening it again must not move it.
	s = openCursor(t, open(fs.CrashClone(vfs.CrashCloneCfg{})), CursorStart{Source: "kept/0"})
	wantCursors(t, s, CursorState{Source: "kept/0", Origin: "why", Start: 5, Position: 9, Mark: "m", Records: 1, EndOffset: 1})
}

func TestCursorsShowOnlyWhatIsDurable(t *testing.T) {
	var hanging atomic.Bool
	synced := make(chan struct{})
	b := start(t, wal.Options{Replica: waltest.Replica(func() error {
		if hanging.Load() {
			<-synced
		}
		return nil
	})}, Options{})
	s := openCursor(t, b, CursorStart{Source: "s"})
	hanging.Store(true)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.MoveCursor(impatient, "a", Cursor{Source: "s", To: 1}); !errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("moving: %v", err)
	}
	if got, err := s.Cursors(impatient, "a"); got != nil || !errors.Is(err, ErrOutcomeUnknown) {
		t.Errorf("reading: %+v, %v", got, err)
	}
	close(synced)
	wantCursors(t, s, CursorState{Source: "s", Position: 1})
}

func TestCursorsAreBounded(t *testing.T) {
	s := start(t, wal.Options{}, Options{}).NewStream(auth.Anonymous)
	for _, c := range []CursorStart{{}, {Source: strings.Repeat("s", 513)}, {Source: "\xff"}, {Source: "s", Start: -1}, {Source: "s", Origin: strings.Repeat("o", 65)}} {
		if err := s.OpenCursors(t.Context(), "a", []CursorStart{c}); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if err := s.OpenCursors(t.Context(), "a/b", []CursorStart{{Source: "s"}}); !errors.Is(err, ErrTopicName) {
		t.Errorf("a slash in the topic: %v", err)
	}
	open := func(topic string, count int) error {
		starts := make([]CursorStart, count)
		for i := range starts {
			starts[i].Source = fmt.Sprint("s", i)
		}
		return s.OpenCursors(t.Context(), topic, starts)
	}
	if err := open("a", cursorsOfTopicMax+1); !errors.Is(err, ErrTooManyCursors) {
		t.Errorf("beyond a topic's limit: %v", err)
	}
	for i := range cursorsMax / 5000 {
		if err := open(fmt.Sprint("t", i), 5000); err != nil {
			t.Fatal(err)
		}
	}
	if err := open("a", 1); !errors.Is(err, ErrTooManyCursors) {
		t.Errorf("beyond the server's limit: %v", err)
	}
	wantCursors(t, s)
	if _, err := s.ForgetCursors(t.Context(), "t0", "s4999"); errors.Join(err, open("a", 1)) != nil {
		t.Errorf("forgetting has made no room: %v", err)
	}
}

func FuzzParseCursor(f *testing.F) {
	f.Add(cursorValue(CursorState{Origin: "o", Mark: "m", Position: 3}))
	f.Fuzz(func(t *testing.T, value []byte) {
		if _, state, ok := parseCursor(cursorKey("a", "s"), value); ok && !slices.Equal(cursorValue(state), value) {
			t.Errorf("%+v is not written as it was read", state)
		}
	})
}
