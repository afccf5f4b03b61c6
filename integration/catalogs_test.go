//go:build interop

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/readers"
	"lakeward/internal/spark"
)

func TestInteropCatalogHive4(t *testing.T) { t.Parallel(); useCatalog(t, startHive4(t)) }
func TestInteropCatalogGlue(t *testing.T)  { t.Parallel(); useCatalog(t, startGlue(t)) }
func TestInteropCatalogUnity(t *testing.T) { t.Parallel(); useCatalog(t, startUnity(t)) }

func TestInteropCatalogHive2AndSpark(t *testing.T) {
	t.Parallel()
	c := startHive2(t)
	useCatalog(t, c)

	s := c.serve(t.TempDir())
	s.produce("Web.clicks", `{"id":1,"a b":{"c-d":1}}`)
	c.awaitEntry(s, "web_clicks", "id bigint")
	engine := spark.Start(t, map[string]string{"spark.sql.catalogImplementation": "hive", "spark.hadoop.hive.metastore.uris": c.url})
	expect := func(query string, want ...string) {
		t.Helper()
		if got := engine.SQL(t, query); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", query, got, want)
		}
	}
	expect("SELECT id FROM raw.web_clicks", `{"id":1}`)
	s.produce("Web.clicks", `{"id":2,"page":"home"}`)
	c.awaitEntry(s, "web_clicks", "page string")
	expect("SELECT id, page FROM raw.web_clicks ORDER BY id", `{"id":1,"page":null}`, `{"id":2,"page":"home"}`)

	// Spark's own entries: a managed one, and an external one whose path needs escapes in a URL.
	engine.SQL(t, "CREATE TABLE sales.managed (id INT) USING delta",
		"CREATE TABLE sales.outer_ (id INT) USING delta LOCATION '"+filepath.Join(t.TempDir(), "a b")+"'")
	s.produce("spark_catalog.sales.managed", `{"id":7}`)
	s.produce("sales.outer_", `{"id":8}`)
	s.stop()
	expect("SELECT id FROM sales.managed UNION ALL SELECT id FROM sales.outer_ ORDER BY id", `{"id":7}`, `{"id":8}`)
}

func (c *outsideCatalog) awaitEntry(s *server, table, column string) []string {
	c.t.Helper()
	var entry string
	s.await(fmt.Sprintf("%q in entry %s", column, table), func() bool {
		entry = c.do("describe", "raw", table)
		return strings.Contains(entry, column)
	})
	return strings.Split(entry, "\t")
}

func useCatalog(t *testing.T, c *outsideCatalog) {
	dir := filepath.Join(t.TempDir(), "my data")
	must(t, os.Mkdir(dir, 0o700))
	registerIn(t, c, dir)
	lookUpIn(t, c, t.TempDir())
}

func registerIn(t *testing.T, c *outsideCatalog, dir string) {
	s := c.serve(dir)
	s.produce("Shop.orders-v2", `{"id":1,"price":1.5,"to":{"city":"Oslo"}}`, `not JSON {`)
	entry := c.awaitEntry(s, "shop_orders_v2", "id bigint;price double;to struct<city:string>;_rescued string;_meta struct<")
	if !strings.HasPrefix(entry[0], "EXTERNAL") || !strings.HasPrefix(entry[1], "file:/") ||
		!strings.HasSuffix(strings.ReplaceAll(entry[1], "%20", " "), s.table("Shop.orders-v2")) {
		t.Errorf("the entry is %q", entry)
	}

	// New columns and a struct's new field arrive, and what others have added stays.
	c.do("annotate", "raw", "shop_orders_v2")
	s.produce("Shop.orders-v2", `{"id":2,"tags":["a"]}`)
	c.awaitEntry(s, "shop_orders_v2", "tags array<string>")
	s.produce("Shop.orders-v2", `{"id":3,"to":{"zip":"0150"}}`)
	c.awaitEntry(s, "shop_orders_v2", "to struct<city:string,zip:string>")
	c.awaitEntry(s, "shop_orders_v2", "\tnote sales ada net")

	// A second topic of the same entry, and a topic whose entry is someone else's, leave those alone.
	c.do("create", "raw", "taken", "delta", t.TempDir())
	before := c.do("describe", "raw", "shop_orders_v2") + c.do("describe", "raw", "taken")
	s.produce("shop_orders_v2", `{"other":1}`)
	s.produce("taken", `{"other":1}`)
	s.awaitCatalogTrouble("shop_orders_v2", "it points to")
	s.awaitCatalogTrouble("taken", "it points to")
	if after := c.do("describe", "raw", "shop_orders_v2") + c.do("describe", "raw", "taken"); after != before {
		t.Errorf("entries changed from\n%s\nto\n%s", before, after)
	}
	listing, err := command(patient(t), dir, binary, "tables", "--server", s.http).Output()
	must(t, err)
	for want, text := range map[string]string{
		"raw.taken: it points to": string(listing), `lakeward_catalog_entry_failing{table="taken"} 1`: s.get("/metrics"), "is not in order": s.stderr.String(),
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	c.do("drop", "raw", "taken")
	c.awaitEntry(s, "taken", "other bigint")

	// Commits go on through an outage, and the next start makes up for it.
	c.link.down.Store(true)
	s.produce("Shop.orders-v2", `{"id":4,"late":true}`)
	s.awaitRows("Shop.orders-v2", 4)
	s.await("the outage to show", func() bool { return s.catalogStatus("Shop.orders-v2").CatalogTrouble != "" })
	s.stop()
	c.link.down.Store(false)
	s = c.serve(dir)
	c.awaitEntry(s, "shop_orders_v2", "late boolean")
	s.stop()

	// Dropping the entry, with its data if it were managed, leaves the table.
	c.do("drop", "raw", "shop_orders_v2")
	if rows := read[struct{ ID int }](s, "id", "Shop.orders-v2")[0]; len(rows) != 4 {
		t.Errorf("after the entry was dropped, the table has %v", rows)
	}
}

func (s *server) sendOnce(topic, value string) kmsg.ProduceResponseTopicPartition {
	s.t.Helper()
	w, err := dial(s.kafka)
	must(s.t, err)
	defer func() { _ = w.Close() }()
	answer, err := w.produce(topic, newBatch(1, func(int) []byte { return []byte(value) }))
	must(s.t, err)
	return answer
}

// awaitRefusal checks what a producer hears once its topic has been looked up.
func (s *server) awaitRefusal(topic string, want *kerr.Error, reason string) {
	s.t.Helper()
	s.await("an answer for "+topic, func() bool {
		answer := s.sendOnce(topic, `{"id":0}`)
		if answer.ErrorMessage != nil && strings.Contains(*answer.ErrorMessage, "has not answered yet") {
			return false
		}
		if answer.ErrorCode != want.Code || !strings.Contains(*answer.ErrorMessage, reason) {
			s.t.Errorf("%s: got %v, want %v with %q", topic, kerr.ErrorForCode(answer.ErrorCode), want, reason)
		}
		return true
	})
}

func lookUpIn(t *testing.T, c *outsideCatalog, dir string) {
	table := filepath.Join(t.TempDir(), "their orders")
	readers.Run(t, "testdata/foreign.py", "create", table)
	c.do("create", "sales", "orders", "delta", table)
	c.do("create", "sales", "later", "delta", table)
	c.do("create", "sales", "plain", "parquet", t.TempDir())
	c.do("create", "sales", "empty", "delta", t.TempDir())
	c.do("create", "sales", "recent", "view", "-")

	s := c.serve(dir)
	s.produce("sales.orders", `{"id":2}`, `{"id":null}`)
	s.awaitRefusal("sales.absent", kerr.UnknownTopicOrPartition, "the catalog has no such table")
	s.awaitRefusal("presales.orders", kerr.UnknownTopicOrPartition, "the catalog has no such table")
	s.awaitRefusal("elsewhere.sales.orders", kerr.UnknownTopicOrPartition, "the catalog has no such table")
	s.awaitRefusal("sales.plain", kerr.InvalidTopicException, "not Delta")
	s.awaitRefusal("sales.recent", kerr.InvalidTopicException, "it is a view")
	s.awaitRefusal("sales.empty", kerr.InvalidTopicException, "no Delta log")
	client := s.client(kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(0))
	if err := client.ProduceSync(patient(t), &kgo.Record{Topic: "sales.absent"}).FirstErr(); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("a producer to a missing table got %v", err)
	}
	s.stop()

	// Without the catalog, and even without the data directory, the known topic goes on.
	c.link.down.Store(true)
	must(t, os.RemoveAll(filepath.Join(dir, "lakeward-data")))
	s = c.serve(dir)
	s.produce("sales.orders", `{"id":3}`)
	s.awaitRefusal("sales.later", kerr.LeaderNotAvailable, "looking it up in the catalog")
	c.link.down.Store(false)
	s.await("the failure to be forgotten", func() bool { return s.sendOnce("sales.later", `{"id":4}`).ErrorCode == 0 })
	s.stop()

	ids := decodeAll[[]struct{ ID int }](t, readers.Run(t, "testdata/read.py", "", table))[0]
	slices.SortFunc(ids, func(a, b struct{ ID int }) int { return a.ID - b.ID })
	if got := fmt.Sprint(ids); got != "[{1} {2} {3} {4}]" {
		t.Errorf("the table has %s", got)
	}
	if made, _ := filepath.Glob(s.table("*sales*")); !slices.Equal(made, []string{s.table("sales.orders~rejected")}) {
		t.Errorf("the lake has %q", made)
	}
	if strings.Contains(s.stderr.String(), unityToken) {
		t.Error("the token is in the log")
	}
}
