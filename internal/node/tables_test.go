package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/delta"
	"lakeward/internal/repair"
	"lakeward/internal/status"
	"lakeward/internal/store"
)

// sharing is a pool's lake and etcd.
type sharing struct {
	t    *testing.T
	lake vfs.FS
	etcd *simulated.Server
	// before, if set, comes before each put-if-absent of any node.
	before atomic.Pointer[func(name string)]
}

func newSharing(t *testing.T) *sharing {
	t.Parallel()
	return &sharing{t: t, lake: vfs.NewMem(), etcd: simulated.New()}
}

type watchedStore struct {
	store.Store
	s *sharing
}

func (w watchedStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if before := w.s.before.Load(); before != nil {
		(*before)(name)
	}
	return w.Store.PutIfAbsent(ctx, name, data)
}

// join returns once the given nodes have seen the new one.
func (s *sharing) join(others []*Node, flags ...string) (_ *Node, wait func() error) {
	o := inLake(s.t, s.lake, s.etcd.Connect())
	o.Store = func(lake string) store.Store { return watchedStore{store.Local(s.lake, lake), s} }
	n, wait, _ := run(s.t, settings(s.t, flags...), o)
	for _, other := range append(others, n) {
		await(s.t, "the new node", func() bool { return len(other.term.Load().member.Nodes()) >= len(others)+1 })
	}
	return n, wait
}

func (s *sharing) pair(flags ...string) (a, b *Node) {
	a, _ = s.join(nil, flags...)
	b, _ = s.join([]*Node{a}, flags...)
	return a, b
}

func operate(t *testing.T, n *Node) status.Client {
	transport := new(http.Transport)
	t.Cleanup(transport.CloseIdleConnections)
	return status.Client{Server: "http://" + n.HTTPAddress(), HTTP: &http.Client{Transport: transport}}
}

// onlyTable is what `lakeward tables` shows through a node.
func onlyTable(t *testing.T, n *Node) status.Table {
	t.Helper()
	tables, err := operate(t, n).Tables(t.Context())
	must(t, err)
	if len(tables) != 1 {
		t.Fatalf("the tables are %+v", tables)
	}
	return tables[0]
}

func TestTopicsAreTheSameThroughEveryNode(t *testing.T) {
	s := newSharing(t)
	a, b := s.pair("--auto-create-topics=false", "--commit-interval=1h")
	throughA, throughB := kadm.NewClient(client(t, a.KafkaAddress())), kadm.NewClient(client(t, b.KafkaAddress()))
	_, err := throughA.CreateTopic(t.Context(), 1, 1, nil, "t")
	must(t, err)
	produce(t, b, 1)
	awaitStored(t, s.lake, 1)

	altered, err := throughA.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "lakeward.timezone", Value: new("Asia/Tokyo")}}, "t")
	must(t, errors.Join(err, altered[0].Err))
	described, err := throughB.DescribeTopicConfigs(t.Context(), "t")
	must(t, err)
	if !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == "Asia/Tokyo" }) {
		t.Error("the other node does not have the new config")
	}

	// Only a quiet table commits at once, so the deletion has to fetch some of these from the other node.
	produce(t, b, 2, 3, 4)
	_, err = throughA.DeleteTopic(t.Context(), "t")
	must(t, err)
	if rows := stored(t, s.lake); len(rows) != 4 {
		t.Errorf("after the deletion the table holds %q", rows)
	}
	if listed, err := throughB.ListTopics(t.Context()); err != nil || len(listed) > 0 {
		t.Errorf("the other node lists %v: %v", listed.Names(), err)
	}
}

func TestSchemasAreTheSameThroughEveryNode(t *testing.T) {
	s := newSharing(t)
	a, b := s.pair()
	var registries []*sr.Client
	for _, n := range []*Node{a, b} {
		c, err := sr.NewClient(sr.URLs("http://"+n.HTTPAddress()), sr.HTTPClient(operate(t, n).HTTP))
		must(t, err)
		registries = append(registries, c)
	}
	schema := func(i int) sr.Schema {
		return sr.Schema{Schema: fmt.Sprintf(`{"type":"record","name":"r","doc":"%d","fields":[{"name":"n","type":"long"},{"name":"f%[1]d","type":["null","long"],"default":null}]}`, i)}
	}
	ids := make([]int, 8)
	var registering sync.WaitGroup
	for i := range ids {
		registering.Go(func() {
			created, err := registries[i%2].CreateSchema(t.Context(), fmt.Sprint("s", i), schema(i))
			if ids[i] = created.ID; err != nil {
				t.Error(err)
			}
		})
	}
	registering.Wait()
	if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
		t.Errorf("the ids are %v", ids)
	}
	second, err := registries[0].CreateSchema(t.Context(), "s0", schema(8))
	must(t, err)
	if latest, err := registries[1].SchemaByVersion(t.Context(), "s0", -1); err != nil || latest.ID != second.ID {
		t.Errorf("the other node's latest version is %+v: %v", latest, err)
	}
	value, err := new(sr.ConfluentHeader).AppendEncode(nil, second.ID, nil)
	must(t, err)
	must(t, client(t, b.KafkaAddress()).ProduceSync(t.Context(), kgo.SliceRecord(append(value, 14, 0))).FirstErr())
	await(t, "the row", func() bool { return len(b.Tables()) > 0 && b.Tables()[0].Version >= 0 })
	if rows := stored(t, s.lake); len(rows) != 1 || !strings.HasPrefix(rows[0], `{"n":7,"f8":null`) {
		t.Errorf("the table holds %q", rows)
	}
}

func TestAPauseHoldsForTheWholePool(t *testing.T) {
	s := newSharing(t)
	a, _ := s.join(nil, "--commit-interval=10ms")
	b, waitB := s.join([]*Node{a}, "--commit-interval=10ms")
	if err := operate(t, a).Pause(t.Context(), "t"); err == nil || !strings.Contains(err.Error(), "no such table") {
		t.Errorf("pausing an unknown table: %v", err)
	}

	// The pause comes while the other node's commit is on its way, and must wait for it.
	reached, release := make(chan struct{}), make(chan struct{})
	s.before.Store(new(func(name string) {
		if strings.HasPrefix(name, "t/_delta_log/") && s.before.Swap(nil) != nil {
			close(reached)
			<-release
		}
	}))
	produce(t, b, 1)
	<-reached
	paused := make(chan error, 1)
	go func() { paused <- operate(t, a).Pause(t.Context(), "t") }()
	await(t, "the order", func() bool { return b.Tables()[0].State == "paused" })
	select {
	case err := <-paused:
		paused <- errors.Join(err, errors.New("the pause returned during a commit"))
	case <-time.After(100 * time.Millisecond):
	}
	close(release)
	must(t, <-paused)
	version := func() int64 {
		table, err := delta.Open(t.Context(), store.Local(s.lake, "/lake"), "t")
		must(t, err)
		return table.Version()
	}
	before := version()

	produce(t, b, 2)
	c, _ := s.join([]*Node{a, b}, "--commit-interval=10ms")
	produce(t, c, 3)
	b.Abort()
	_ = waitB()
	await(t, "the dead node's record in the list", func() bool {
		table := onlyTable(t, c)
		return table.State == "paused" && table.PendingRecords >= 2 && len(table.SilentLanes) == 0
	})
	if now := version(); now != before {
		t.Errorf("the paused table went from version %d to %d", before, now)
	}
	must(t, operate(t, c).Resume(t.Context(), "t"))
	awaitStored(t, s.lake, 3)
}

func TestOneResumeIsEnoughForAParkedTable(t *testing.T) {
	s := newSharing(t)
	a, b := s.pair("--commit-interval=10ms")
	produce(t, a, 8)
	produce(t, b, 9)
	await(t, "both commits", func() bool { table := onlyTable(t, a); return table.Version == 1 && table.PendingBytes == 0 })
	must(t, s.lake.RemoveAll("/lake/t"))
	produce(t, b, 1)
	await(t, "the parking", func() bool { return onlyTable(t, a).State == "parked" })
	if reason := onlyTable(t, a).Reason; !strings.HasPrefix(reason, "lane 1: ") || !strings.Contains(reason, "dropped") {
		t.Errorf("the reason is %q", reason)
	}
	must(t, operate(t, a).Resume(t.Context(), "t"))
	produce(t, a, 2)
	awaitStored(t, s.lake, 2)
}

func TestANodeWithoutRecordsCompactsRegistersAndRepairs(t *testing.T) {
	s := newSharing(t)
	entries := &listing{entries: map[string]string{}, calls: map[string]int{}}
	catalog := httptest.NewServer(entries)
	t.Cleanup(catalog.Close)
	leader, other := s.pair("--commit-interval=1ms", "--lease=2s", "--catalog="+catalog.URL, "--catalog-schema=main.raw")
	if lane, _ := leader.term.Load().member.Leader("t"); lane != 0 {
		leader, other = other, leader
	}
	await(t, "the lead", func() bool { return leader.term.Load().member.Leads("t") })
	producer, sent := client(t, other.KafkaAddress()), 0
	send := func(value string) {
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		await(t, "its commit", func() bool { return len(other.Tables()) > 0 && other.Tables()[0].PendingRecords == 0 })
		sent++
	}
	const compacted = "\nlakeward_compacted_files_total{table=\"t\"} "
	await(t, "compaction", func() bool {
		send(`{"n":1}`)
		time.Sleep(20 * time.Millisecond)
		_, count, found := strings.Cut(get(t, leader.HTTPAddress(), "/metrics"), compacted)
		return found && count[0] != '0'
	})
	if !strings.Contains(get(t, other.HTTPAddress(), "/metrics"), compacted+"0\n") {
		t.Error("both nodes have compacted")
	}

	awaitEntry := func(column string) {
		await(t, "an entry with "+column, func() bool {
			entries.Lock()
			defer entries.Unlock()
			return strings.Contains(entries.entries["main.raw.t"], `"name":"`+column+`"`)
		})
	}
	awaitEntry("n")
	send(`{"n":"x","added":1}`)
	awaitEntry("added")
	if entry := other.Tables()[0].CatalogEntry; entry != "" {
		t.Errorf("both nodes keep the entry %s", entry)
	}
	await(t, "the notice", func() bool { return len(onlyTable(t, leader).Rescuing) == 1 })
	report, err := operate(t, leader).Repair(t.Context(), "t", repair.Request{Changes: []repair.Change{{Column: "n", Type: "string"}}}, func(repair.Progress) {})
	must(t, err)
	if table := onlyTable(t, leader); report.Folded != 1 || len(table.Rescuing) > 0 || len(stored(t, s.lake)) != sent {
		t.Errorf("the report is %+v, and the table %+v", report, table)
	}
}
