package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/lakereader"
	"lakeward/internal/status"
	"lakeward/internal/store"
)

// listing is as much of Unity Catalog as gives tables' locations and takes new entries.
type listing struct {
	sync.Mutex
	entries map[string]string
	calls   map[string]int
}

func (l *listing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if strings.Contains(name, "hang") {
		<-r.Context().Done()
		return
	}
	l.Lock()
	defer l.Unlock()
	l.calls[name]++
	switch body, _ := io.ReadAll(r.Body); {
	case name == "tables":
		var entry struct{ Name string }
		_ = json.Unmarshal(body, &entry)
		l.entries["main.raw."+entry.Name] = string(body)
	case l.entries[name] != "":
		_, _ = io.WriteString(w, l.entries[name])
	case name != "main.raw":
		http.Error(w, `{"error_code":"NOT_FOUND"}`, http.StatusNotFound)
	}
}

func (l *listing) point(name, dir string) {
	l.Lock()
	defer l.Unlock()
	l.entries[name] = fmt.Sprintf(`{"table_type":"EXTERNAL","data_source_format":"DELTA","storage_location":"file://%s"}`, dir)
}

func (l *listing) count(name string) int {
	l.Lock()
	defer l.Unlock()
	return l.calls[name]
}

func withCatalog(t *testing.T) (*listing, *config.Config) {
	l := &listing{entries: map[string]string{}, calls: map[string]int{}}
	server := httptest.NewServer(l)
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "c.yaml")
	must(t, os.WriteFile(file, []byte("topics:\n  - match: 'sales.*'\n    catalog_mode: lookup\n  - match: 'private*'\n    catalog_mode: off\n"), 0o600))
	return l, settings(t, "--catalog="+server.URL, "--catalog-schema=main.raw", "--commit-interval=1ms", "--config="+file)
}

func send(t *testing.T, n *Node, topic string, ids ...int) {
	t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(n.KafkaAddress()), kgo.AllowAutoTopicCreation())
	must(t, err)
	defer producer.Close()
	for _, id := range ids {
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, `{"id":%d}`, id)}).FirstErr())
		await(t, "a commit or a stop", func() bool { s := statusOf(n, topic); return s.PendingBytes == 0 || s.State == "parked" })
	}
}

func statusOf(n *Node, topic string) status.Table {
	for _, table := range n.Tables() {
		if table.Name == topic {
			return table
		}
	}
	return status.Table{}
}

func rowsOf(t *testing.T, fs vfs.FS, name string) (ids string) {
	t.Helper()
	table, err := lakereader.Open(t.Context(), store.Local(fs, "/lake"), name)
	must(t, err)
	must(t, table.Rows(t.Context(), lakereader.Options{OmitMeta: true}, func(row []byte) error {
		var r struct{ ID int }
		err := json.Unmarshal(row, &r)
		ids += fmt.Sprint(r.ID)
		return err
	}))
	return ids
}

func TestCommitsMakeNoCallsToTheCatalog(t *testing.T) {
	l, c := withCatalog(t)
	fs := vfs.NewMem()
	n, _, stop := run(t, c, on(fs))
	send(t, n, "t", 1)
	send(t, n, "gone", 1)
	await(t, "the entries", func() bool {
		return statusOf(n, "t").CatalogEntry == "main.raw.t" && statusOf(n, "gone").CatalogEntry != ""
	})
	send(t, n, "t", 2, 3, 4)
	send(t, n, "private", 1)
	_, errs := n.term.Load().broker.NewStream(auth.Anonymous).DeleteTopics(t.Context(), []broker.Deletion{{Topic: "gone"}})
	must(t, errs[0])
	send(t, n, "brief", 1)
	must(t, stop())

	n, _, stop = run(t, c, on(fs))
	await(t, "the check after a start", func() bool { return statusOf(n, "t").CatalogEntry != "" })
	must(t, stop())
	got := []int{l.count("main.raw.t"), l.count("main.raw.gone"), l.count("main.raw.private"), l.count("tables")}
	if fmt.Sprint(got) != "[2 1 0 3]" {
		t.Errorf("readings of t, gone and private, and creations: %v", got)
	}
}

func TestATopicFollowsAMovedEntryOnlyWhenItIsDeleted(t *testing.T) {
	l, c := withCatalog(t)
	fs := vfs.NewMem()
	n, _, stop := run(t, c, on(fs))
	send(t, n, "private-old", 1)
	send(t, n, "private-new", 2)
	l.point("main.sales.orders", "/lake/private-old")
	send(t, n, "sales.orders", 3)
	must(t, stop())

	l.point("main.sales.orders", "/lake/private-new")
	n, _, stop = run(t, c, on(fs))
	await(t, "the move to show", func() bool {
		return strings.Contains(statusOf(n, "sales.orders").CatalogTrouble, "now points to /lake/private-new")
	})
	send(t, n, "sales.orders", 4)
	_, errs := n.term.Load().broker.NewStream(auth.Anonymous).DeleteTopics(t.Context(), []broker.Deletion{{Topic: "sales.orders"}})
	must(t, errs[0])
	send(t, n, "sales.orders", 5)
	if s := statusOf(n, "sales.orders"); s.State != "parked" || s.Location != "/lake/private-new" {
		t.Errorf("at a table without its history, the topic is %+v", s)
	}
	must(t, n.Writer().Resume(t.Context(), "sales.orders"))
	await(t, "all to be well", func() bool { s := statusOf(n, "sales.orders"); return s.PendingBytes == 0 && s.CatalogTrouble == "" })
	must(t, stop())
	if old, moved := rowsOf(t, fs, "private-old"), rowsOf(t, fs, "private-new"); old != "134" || moved != "25" {
		t.Errorf("the old table has %s and the new one %s", old, moved)
	}
}

func TestLookUpsAreBoundedAndHoldUpNothing(t *testing.T) {
	l, c := withCatalog(t)
	n, _, _ := run(t, c, on(vfs.NewMem()))
	stream := n.term.Load().broker.NewStream(auth.Anonymous)
	ask := func(names ...string) string {
		_, errs := stream.EnsureTopics(t.Context(), names)
		return fmt.Sprint(errs)
	}
	await(t, "the miss", func() bool { return strings.Contains(ask("sales.absent"), "no such table") })
	if answer := ask("sales.absent"); !strings.Contains(answer, "no such table") || l.count("main.sales.absent") != 1 {
		t.Errorf("after %d calls, the second answer is %s", l.count("main.sales.absent"), answer)
	}
	names := []string{"known"}
	for i := range 1000 {
		names = append(names, fmt.Sprint("sales.hang", i))
	}
	if answers := ask(names...); !strings.HasPrefix(answers, "[<nil> ") || strings.Count(answers, "too many topics are being looked up") < 790 {
		t.Errorf("the answers are %.300s", answers)
	}
	send(t, n, "known", 1)
}

func TestATableThatCouldNeverTakeRecordsIsRefused(t *testing.T) {
	l, c := withCatalog(t)
	fs := vfs.NewMem()
	n, _, _ := run(t, c, on(fs))
	for want, parts := range map[string][2]string{
		"catalogManaged": {`{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["catalogManaged"],"writerFeatures":["catalogManaged"]}`, `{}`},
		"odd":            {`{"minReaderVersion":1,"minWriterVersion":3}`, `{"delta.constraints.odd":"xxhash64(id) > 0"}`},
	} {
		commit := `{"protocol":` + parts[0] + "}\n" + `{"metaData":{"id":"1","format":{"provider":"parquet"},"partitionColumns":[],"configuration":` + parts[1] +
			`,"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}}]}"}}`
		name := fmt.Sprint("t", len(want))
		must(t, store.Local(fs, "/theirs").Put(t.Context(), name+"/_delta_log/00000000000000000000.json", []byte(commit)))
		l.point("main.sales."+name, "/theirs/"+name)
		_, errs := n.term.Load().broker.NewStream(auth.Anonymous).CreateTopics(t.Context(), []broker.NewTopic{{Name: "sales." + name, Partitions: -1}}, false)
		if !errors.Is(errs[0], broker.ErrTopicName) || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("got %v, want %q", errs[0], want)
		}
	}
}

func TestARejectedTableIsNoTopicsTable(t *testing.T) {
	l, c := withCatalog(t)
	n, _, _ := run(t, c, on(vfs.NewMem()))
	producer, err := kgo.NewClient(kgo.SeedBrokers(n.KafkaAddress()), kgo.AllowAutoTopicCreation())
	must(t, err)
	defer producer.Close()
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "private", Value: []byte(`{"id":`)}).FirstErr())
	await(t, "the commit", func() bool { return statusOf(n, "private").PendingBytes == 0 })
	l.point("main.sales.rejects", "/lake/private~rejected")
	_, errs := n.term.Load().broker.NewStream(auth.Anonymous).CreateTopics(t.Context(), []broker.NewTopic{{Name: "sales.rejects", Partitions: -1}}, false)
	if !errors.Is(errs[0], broker.ErrTopicName) || !strings.Contains(errs[0].Error(), "is a rejected table") {
		t.Errorf("got %v", errs[0])
	}
}
