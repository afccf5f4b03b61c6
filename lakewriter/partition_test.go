package lakewriter

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/entry"
	"lakeward/internal/store"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/partition"
	"lakeward/wal"
)

func partitionedRig(t *testing.T, by string) *rig {
	r := newRig(t)
	r.settings.PartitionBy = by
	return r
}

// partitions returns the values of the long column "n" in each partition, and the number of files.
func (r *rig) partitions() (rows map[string][]int64, files int) {
	const dir = "t"
	r.Helper()
	table := r.table(dir)
	live, err := table.Files(r.Context())
	r.must(err)
	rows = map[string][]int64{}
	for _, file := range live {
		var name []string
		for _, column := range slices.Sorted(maps.Keys(file.PartitionValues)) {
			if value := file.PartitionValues[column]; value == nil {
				name = append(name, column+" is null")
			} else {
				name = append(name, column+"="+*value)
			}
		}
		object, err := r.store().Open(r.Context(), dir+"/"+file.Path)
		r.must(err)
		n := table.Schema().Fields[slices.IndexFunc(table.Schema().Fields, func(f delta.Field) bool { return f.Name == "n" })]
		b := columns.New(&delta.Type{Kind: delta.Struct, Fields: []delta.Field{n}})
		reader, err := partition.NewReader(object, object.Size(), b, table.Layout(), file.PartitionValues)
		r.must(err)
		for err == nil {
			err = reader.Read(1 << 20)
		}
		if reader.Close(); err != io.EOF { //nolint:errorlint // It is returned bare.
			r.Fatal(err)
		}
		r.must(object.Close())
		key := strings.Join(name, " ")
		rows[key] = append(rows[key], b.Root.Leaves[0].Ints...)
		for _, v := range b.Root.Leaves[0].Floats {
			rows[key] = append(rows[key], int64(v))
		}
	}
	return rows, len(live)
}

func (r *rig) expectPartitions(want string) {
	r.Helper()
	if rows, _ := r.partitions(); fmt.Sprint(rows) != "map["+want+"]" {
		r.Fatalf("the table has %v, want %s", rows, want)
	}
}

// sendTransaction releases batches at one offset.
func (r *rig) sendTransaction(topic string, batches ...[]string) {
	r.must(r.log.Append(func(tx *wal.Tx) {
		for _, values := range batches {
			var batch entry.Builder
			for _, value := range values {
				batch.Add(-1, nil, []byte(value))
			}
			tx.Hold(topic, 1, len(values), batch.Entry(entry.Header{}))
		}
		tx.Release(topic, 1)
	}).Wait(r.Context()))
}

// skewed returns batches whose rows have a few large partitions, which change, and many small ones.
func skewed(batches, rows, partitions int) (all [][]string, want map[string][]int64) {
	random, want := rand.New(rand.NewPCG(1, 2)), map[string][]int64{}
	for i := range batches {
		var values []string
		for n := i * rows; n < (i+1)*rows; n++ {
			p := random.IntN(partitions)
			if i%5 == 4 || n%2 == 0 {
				p = i * 8 / batches
			}
			values = append(values, fmt.Sprintf(`{"n":%d,"p":%d,"list":[%d,null],"pad":%q}`, n, p, n, strings.Repeat("x", 400)))
			want["p="+strconv.Itoa(p)] = append(want["p="+strconv.Itoa(p)], int64(n))
		}
		all = append(all, values)
	}
	return all, want
}

// watchedStore counts the files that are open, and makes each take a moment to finish.
type watchedStore struct {
	store.Store
	open, most *atomic.Int64
}

type watchedWriter struct {
	store.Writer
	open *atomic.Int64
}

func (s watchedStore) Create(ctx context.Context, name string) (store.Writer, error) {
	w, err := s.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	for now := s.open.Add(1); now > s.most.Load(); {
		s.most.Store(now)
	}
	return watchedWriter{w, s.open}, nil
}

func (w watchedWriter) Finish() error {
	defer w.open.Add(-1)
	time.Sleep(5 * time.Millisecond)
	return w.Writer.Finish()
}

func (w watchedWriter) Abort() { w.open.Add(-1); w.Writer.Abort() }

func TestATransactionBeyondMemoryGivesOneFileForEachPartition(t *testing.T) {
	r := partitionedRig(t, "p")
	r.filesMax = 64
	r.start()
	var open, most, spills atomic.Int64
	r.writer.options.Store = func(lake string) store.Store {
		return watchedStore{hookedStore{store.Local(r.lake, lake), &r.hook}, &open, &most}
	}
	r.setHook(func(_ context.Context, op, name string, call func() error) error {
		if op == "create" && strings.Contains(name, "/spill-") {
			spills.Add(1)
		}
		return call()
	})
	batches, want := skewed(20, 2000, 300)
	r.sendTransaction("t", batches...)
	r.land("t")

	got, files := r.partitions()
	if !maps.EqualFunc(got, want, slices.Equal) || files != len(want) || r.table("t").Version() != 0 {
		t.Errorf("%d files in %d versions for %d partitions, or rows out of order", files, r.table("t").Version()+1, len(want))
	}
	if spills.Load() != 1 || most.Load() < 4 || most.Load() > int64(r.filesMax)/2 {
		t.Errorf("%d spills, and up to %d open files", spills.Load(), most.Load())
	}
	if staged, _ := r.store().List(t.Context(), "t/"+stagingDir, ""); len(staged) > 0 {
		t.Errorf("left behind: %v", staged)
	}
	if workers := r.writer.workers; !workers.waiting.TryAcquire(workers.waitingBytes()) || len(r.writer.gatesOf(r.settings.Lake).ranges) > 0 {
		t.Error("memory or places were not given back")
	}
}

func TestAFailedUploadLeavesNoFileAndLosesNoRow(t *testing.T) {
	r := partitionedRig(t, "p").start()
	var creates atomic.Int64
	r.setHook(func(_ context.Context, op, _ string, call func() error) error {
		if op == "create" && creates.Add(1) == 30 {
			return io.ErrClosedPipe
		}
		return call()
	})
	batches, want := skewed(10, 2000, 50)
	r.sendTransaction("t", batches...)
	r.land("t")
	stored := 0
	r.must(r.store().Walk(t.Context(), "t", func(o store.Object) error {
		if !strings.Contains(o.Name, "_delta_log") {
			stored++
		}
		return nil
	}))
	if got, files := r.partitions(); !maps.EqualFunc(got, want, slices.Equal) || stored != files || creates.Load() <= int64(files)+1 {
		t.Errorf("%d objects for %d files after %d were begun, or other rows", stored, files, creates.Load())
	}
}

func unique(from, to int) (values []string) {
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprintf(`{"n":%d,"p":%d}`, n, n))
	}
	return values
}

func TestARangeEndsBeforeItHasTooManyPartitions(t *testing.T) {
	r := partitionedRig(t, "p")
	r.openLog()
	for n := 0; n < 2500; n += 100 {
		r.send("t", unique(n, n+100)...)
	}
	r.start().land("t")
	if rows, files := r.partitions(); len(rows) != 2500 || files != 2500 {
		t.Errorf("%d partitions in %d files", len(rows), files)
	}
	last := r.table("t").Version()
	for version := range last + 1 {
		commit, err := r.store().Get(t.Context(), fmt.Sprintf("t/_delta_log/%020d.json", version))
		r.must(err)
		if files := strings.Count(string(commit), `{"add":`); files > r.writer.workers.partitionsMax() || last > 6 {
			t.Errorf("version %d of %d has %d files", version, last, files)
		}
	}
}

func TestPartitionsBeyondWhatATransactionMayHaveAreRejected(t *testing.T) {
	r := partitionedRig(t, "p").start()
	// Long values count for more, which keeps the test small.
	const records, weight = 400, 16
	var values []string
	for n := range records {
		values = append(values, fmt.Sprintf(`{"n":%d,"p":"%0*d"}`, n, (weight-1)*keyWeightBytes, n))
	}
	r.sendTransaction("t", values[:100], values[100:])
	r.land("t")
	taken := indivisibleFactor * r.writer.workers.partitionsMax() / weight
	rows, _ := r.partitions()
	if rejected := r.column("t"+rejectedSuffix, "value"); len(rows) != taken || !slices.Equal(rejected, values[taken:]) {
		t.Fatalf("%d partitions and %d rejected records, want %d of %d", len(rows), len(rejected), taken, records)
	}
}

func TestATableStuckInManyPartitionsHoldsUpNoOther(t *testing.T) {
	r := partitionedRig(t, "p").start()
	var stuck atomic.Int64
	r.setHook(func(ctx context.Context, op, name string, call func() error) error {
		if op == "create" && strings.HasPrefix(name, "silly") {
			stuck.Add(1)
			<-ctx.Done()
		}
		return call()
	})
	for i := range 3 {
		r.send(fmt.Sprint("silly", i), unique(0, 900)...)
	}
	r.await("silly0", "took all that it may", func(TableStatus) bool { return stuck.Load() >= jobsMax })
	r.land("t", unique(0, 3)...)
	r.expectPartitions("p=0:[0] p=1:[1] p=2:[2]")
}

func TestAnExistingTableKeepsItsPartitioning(t *testing.T) {
	r := partitionedRig(t, "p").start()
	r.land("t", `{"n":1,"p":"a","q":"x"}`)
	r.must(r.drain())
	r.settings.PartitionBy = "q"
	r.start().land("t", `{"n":2,"p":"b","q":"x"}`)
	r.expectPartitions("p=a:[1] p=b:[2]")
}
