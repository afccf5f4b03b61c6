package broker

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/auth"
	"lakeward/internal/store"
	"lakeward/wal"
	"lakeward/wal/waltest"
)

func keyed(t *testing.T, b *Broker, who *Principal, topic, key string, valueBytes int, answerBy time.Time) (Result, bool) {
	r := Request{Batches: []Batch{{Topic: topic, Data: batchOf(valueBytes)}}, Deadline: later()}
	return b.NewStream(who).ProduceOnce(t.Context(), r, key, answerBy)
}

func wantKeyed(t *testing.T, b *Broker, key string, offset int64, repeat bool) {
	t.Helper()
	if got, repeated := keyed(t, b, auth.Anonymous, "a", key, 1, later()); got != (Result{Offset: offset}) || repeated != repeat {
		t.Fatalf("key %q: got %+v, %v; want %d, %v", key, got, repeated, offset, repeat)
	}
}

func TestKeyBelongsToItsPrincipalTopicAndRecords(t *testing.T) {
	b := start(t, wal.Options{}, Options{BatchBytesMax: 1000})
	ada := auth.NewPrincipal("ada", auth.Grants{Write: []string{"*"}})
	for i, c := range []struct {
		who        *Principal
		topic      string
		valueBytes int
		offset     int64
		repeat     bool
		err        error
	}{
		{ada, "a", 1000, -1, false, ErrTooLarge},
		{ada, "a", 1, 0, false, nil},
		{ada, "a", 1, 0, true, nil},
		{ada, "a", 2, -1, false, ErrKeyReused},
		{ada, "b", 2, 0, false, nil},
		{auth.Anonymous, "a", 1, 1, false, nil},
		{auth.NewPrincipal("ada", auth.Grants{}), "a", 1, -1, false, ErrForbidden},
		{ada, "a", 1, 0, true, nil},
	} {
		if got, repeat := keyed(t, b, c.who, c.topic, "k", c.valueBytes, later()); got.Offset != c.offset || repeat != c.repeat || !errors.Is(got.Err, c.err) {
			t.Errorf("request %d: got %+v, %v", i, got, repeat)
		}
	}
}

// A new data directory has yet to learn from the lake that the topic was once deleted.
func TestKeyHoldsFromTheFirstRequestOfANewDirectory(t *testing.T) {
	lake := store.Local(vfs.NewMem(), "/lake")
	for range 3 {
		log, err := wal.Open("data", wal.Options{FS: vfs.NewMem(), MemoryBytes: 1})
		if err != nil {
			t.Fatal(err)
		}
		b, err := New(log, Options{Lake: lake})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = errors.Join(b.Close(), log.Close()) })
		wantKeyed(t, b, "k", 0, false)
		wantKeyed(t, b, "k", 0, true)
		wantErrors(t, errorsOf(b.NewStream(auth.Anonymous).DeleteTopics(t.Context(), []Deletion{{Topic: "a"}})), nil)
	}
}

func TestRepeatWaitsForItsOriginalsSync(t *testing.T) {
	var hanging atomic.Bool
	synced := make(chan struct{})
	release := sync.OnceFunc(func() { close(synced) })
	defer release()
	b := start(t, wal.Options{Replica: waltest.Replica(func() error {
		if hanging.Load() {
			<-synced
		}
		return nil
	})}, Options{})
	wantKeyed(t, b, "first", 0, false)
	hanging.Store(true)
	for range 2 {
		if got, _ := keyed(t, b, auth.Anonymous, "a", "k", 1, time.Now().Add(50*time.Millisecond)); !errors.Is(got.Err, ErrOutcomeUnknown) {
			t.Fatalf("before the sync: %+v", got)
		}
	}
	release()
	wantKeyed(t, b, "k", 1, true)
	wantKeyed(t, b, "last", 2, false)
}

func TestFullTableRefusesNewKeysAndForgetsNoLiveOne(t *testing.T) {
	var elapsed atomic.Int64
	b := start(t, wal.Options{}, Options{keysMax: 2, Now: func() time.Time {
		return time.Date(2030, 1, 1, 5, 59, 0, 0, time.UTC).Add(time.Duration(elapsed.Load()))
	}})
	at := func(d time.Duration) {
		elapsed.Store(int64(d))
		b.keys.Expire()
	}
	wantKeyed(t, b, "old", 0, false)
	at(20 * time.Hour)
	wantKeyed(t, b, "young", 1, false)
	at(24 * time.Hour)
	if got, _ := keyed(t, b, auth.Anonymous, "a", "third", 1, later()); !errors.Is(got.Err, ErrOverloaded) {
		t.Errorf("at the limit: %+v", got)
	}
	wantKeyed(t, b, "old", 0, true)
	at(-48 * time.Hour)
	wantKeyed(t, b, "young", 1, true)
	at(25 * time.Hour)
	wantKeyed(t, b, "old", 2, false)
	wantKeyed(t, b, "young", 1, true)
	wantKeyed(t, b, "old", 2, true)
}

// Several clients send the same keys at once, and the power fails among them.
func TestEachKeyIsStoredOnceThroughPowerLosses(t *testing.T) {
	const keysInLife, lives = 20, 8
	disk, lake := vfs.NewCrashableMem(), store.Local(vfs.NewMem(), "/lake")
	for life := range lives {
		log, err := wal.Open("data", wal.Options{FS: disk, MemoryBytes: 1})
		if err != nil {
			t.Fatal(err)
		}
		b, err := New(log, Options{Lake: lake})
		if err != nil {
			t.Fatal(err)
		}
		keys := (life + 1) * keysInLife
		var clients sync.WaitGroup
		for client := range 4 {
			clients.Go(func() {
				for key := range keys {
					// Some of the entries lie in files of their own.
					if got, _ := keyed(t, b, auth.Anonymous, "a", strconv.Itoa(key), 1+key%3/2*300_000, later()); got != (Result{Offset: int64(key)}) {
						t.Errorf("life %d, key %d: %+v", life, key, got)
					}
					if client == 0 && key == keys-keysInLife/2 {
						disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: life % 3 * 50, RNG: rand.New(rand.NewPCG(uint64(life), 0))})
					}
				}
			})
		}
		clients.Wait()
		if end, kept := log.Extent("a").End, b.keys.Len(); end != int64(keys) || kept != end {
			t.Errorf("life %d: %d records and %d keys, want %d", life, end, kept, keys)
		}
		if err := errors.Join(b.Close(), log.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
