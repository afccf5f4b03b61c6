package lane

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/store"
	"lakeward/wal"
)

// server runs on one data directory, with either durability.
type server struct {
	t       *testing.T
	lake    store.Store
	options Options
}

func (s server) onDisk(use func(*wal.Log)) error {
	if err := ReturnToDisk(s.t.Context(), s.lake, "data", s.options); err != nil {
		return err
	}
	log, err := wal.Open("data", s.options.WAL)
	if err != nil {
		return err
	}
	defer func() { must(s.t, log.Close()) }()
	use(log)
	return nil
}

func (s server) inLake(use func(*wal.Log)) error {
	d, err := OpenDirectory(s.t.Context(), s.lake, "data", s.options)
	if err != nil {
		return err
	}
	defer func() { must(s.t, d.Close()) }()
	l, err := Claim(s.t.Context(), s.lake, 0, d.Path(0), s.options)
	if err != nil {
		return err
	}
	defer func() { must(s.t, l.Close()) }()
	use(l.Log())
	return nil
}

// visit checks that the log has had so many visits, and leaves a retained entry, state and a memo of one more.
func visit(t *testing.T, before int) func(*wal.Log) {
	data := func(i int64) string { return strings.Repeat(fmt.Sprint(i), 10_000) }
	return func(log *wal.Log) {
		found := 0
		_, err := log.Scan(t.Context(), wal.Scan{Topic: "a", To: 100}, func(e *wal.Scanned) bool {
			if memo, _ := log.Memo([]byte{byte(e.Offset)}); string(e.Data) == data(e.Offset) && string(memo) == log.ID() {
				found++
			}
			return true
		})
		must(t, err)
		must(t, log.State(nil, func(_, _ []byte) error { found++; return nil }))
		equal(t, found, 2*before)
		must(t, log.Append(func(tx *wal.Tx) {
			key := []byte{byte(tx.Add("a", 1, []byte(data(int64(before)))))}
			tx.Set(key, key)
			tx.SetMemo(key, []byte(log.ID()))
		}).Wait(t.Context()))
		drain(t, log)
	}
}

func TestADrainedLogGoesOnEitherWay(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		s := server{t, m, testOptions()}
		for i, run := range []func(func(*wal.Log)) error{s.onDisk, s.inLake, s.inLake, s.onDisk, s.onDisk, s.inLake, s.onDisk, s.inLake} {
			must(t, run(visit(t, i)))
		}
		s.options = testOptions() // The disk is lost.
		must(t, s.inLake(visit(t, 8)))
	})
}

func TestAChangeThatIsCutShortGoesOnEitherWay(t *testing.T) {
	for _, toLake := range []bool{true, false} {
		for requests, cut := int64(0), true; cut; requests += 3 {
			for _, thenLake := range []bool{true, false} {
				bubble(t, func(t *testing.T, m *memory) {
					s := server{t, m, testOptions()}
					run := map[bool]func(func(*wal.Log)) error{true: s.inLake, false: s.onDisk}
					must(t, run[toLake](visit(t, 0)))
					must(t, run[!toLake](visit(t, 1)))
					var made atomic.Int64
					failing := m.link(1, conditions{before: func(string, string, []byte) error {
						if made.Add(1) > requests {
							return errInjected
						}
						return nil
					}})
					if !toLake {
						_ = ReturnToDisk(t.Context(), failing, "data", s.options)
					} else if d, err := OpenDirectory(t.Context(), failing, "data", s.options); err == nil {
						must(t, d.Close())
					}
					cut = made.Load() > requests
					must(t, run[thenLake](visit(t, 2)))
					must(t, run[!thenLake](visit(t, 3)))
				})
			}
		}
	}
}

func TestASlowSnapshotDoesNotFailTheReturnToDisk(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		s := server{t, m, testOptions()}
		must(t, s.inLake(visit(t, 0)))
		slowed := false
		s.lake = m.link(1, conditions{before: func(_, _ string, data []byte) error {
			if is(kindPart, data) {
				slowed = true
				time.Sleep(2 * patience)
			}
			return nil
		}})
		must(t, s.onDisk(visit(t, 1)))
		equal(t, slowed, true)
	})
}

func TestAnUndrainedLogIsRefusedEitherWay(t *testing.T) {
	for _, leave := range []func(*wal.Tx){
		func(tx *wal.Tx) { tx.Add("a", 1, []byte("pending")) },
		func(tx *wal.Tx) { tx.Hold("a", 7, 1, []byte("pending")) },
	} {
		bubble(t, func(t *testing.T, m *memory) {
			s := server{t, m, testOptions()}
			fill := func(log *wal.Log) { must(t, log.Append(leave).Wait(t.Context())) }
			empty := func(log *wal.Log) {
				pending, _ := log.Backlog("a")
				equal(t, pending, 7)
				log.Append(func(tx *wal.Tx) { tx.Drop("a", 7) })
				drain(t, log)
			}
			must(t, s.onDisk(fill))
			wantError(t, s.inLake(nil), `holds records for "a"; start with --durability disk`)
			equal(t, len(m.under(root)), 0)
			must(t, s.onDisk(empty))

			must(t, s.inLake(fill))
			wantError(t, s.onDisk(nil), "(7 B in lane 0); start a server with --durability lake")
			var said strings.Builder
			WarnOfBacklog(t.Context(), m, slog.New(slog.NewTextHandler(&said, nil)))
			equal(t, strings.Contains(said.String(), "7 B in lane 0"), true)
			must(t, s.inLake(empty))
			must(t, s.onDisk(func(*wal.Log) {}))
		})
	}
}

func TestAnotherLogDoesNotReplaceALane(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		first, second := server{t, m, testOptions()}, server{t, m, testOptions()}
		must(t, first.inLake(visit(t, 0)))
		must(t, second.onDisk(visit(t, 0)))
		wantError(t, second.inLake(nil), "has a history of its own")
		must(t, second.onDisk(visit(t, 1)))
		must(t, first.inLake(visit(t, 1)))
	})
}

func TestADirectoryInUseIsRefusedBeforeAnyClaim(t *testing.T) {
	bubble(t, func(t *testing.T, m *memory) {
		s := server{t, m, testOptions()}
		for _, run := range []func(func(*wal.Log)) error{s.onDisk, s.inLake} {
			must(t, run(func(log *wal.Log) {
				wantError(t, s.inLake(nil), "in use")
				wantError(t, s.onDisk(nil), "in use")
				addEach(t, log, "still here")
				drain(t, log)
			}))
		}
	})
}

func TestDiskDurabilityMakesNoRequest(t *testing.T) {
	must(t, server{t, nil, testOptions()}.onDisk(visit(t, 0)))
}
