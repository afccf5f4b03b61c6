//go:build interop

package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
	"lakeward/internal/spark"
)

const streamingPage = "../docs/streaming-sql.md"

// serveForPage starts a server with the settings that a page gives.
func serveForPage(t *testing.T, page string, flags ...string) *server {
	t.Helper()
	settings := writeFile(t, "lakeward.yaml", blocks(t, page, "yaml")[0])
	return serve(t, t.TempDir(), append(flags, "--config", settings, "--commit-interval", "10ms")...)
}

// examples returns all of a page's blocks in one language, with this server's address and folders.
func (s *server) examples(page, language string, count int) []string {
	s.t.Helper()
	found := blocks(s.t.(*testing.T), page, language)
	if len(found) != count {
		s.t.Fatalf("%s has %d blocks of %s, and the tests run %d", page, len(found), language, count)
	}
	for i, block := range found {
		found[i] = strings.NewReplacer("localhost:9092", s.kafka, "/srv/", s.dir+"/").Replace(block)
	}
	return found
}

// listedWatermark returns what `lakeward tables --json` says of a table.
func (s *server) listedWatermark(table string, flags ...string) string {
	s.t.Helper()
	lines := commandLines(s.t.(*testing.T), s.dir, append([]string{"tables", "--json"}, flags...)...)
	for _, listed := range decodeAll[struct{ Name, Watermark string }](s.t, []byte(strings.Join(lines, "\n"))) {
		if listed.Name == table {
			return listed.Watermark
		}
	}
	return ""
}

type pageViews struct {
	Page      string    `json:"page"`
	Start     time.Time `json:"window_start"`
	End       time.Time `json:"window_end"`
	Clicks    int       `json:"clicks"`
	DayBefore int       `json:"clicks_day_before"`
}

func sortedViews(views []pageViews) []pageViews {
	return slices.SortedFunc(slices.Values(views), func(a, b pageViews) int {
		return 2*a.Start.Compare(b.Start) + strings.Compare(a.Page, b.Page)
	})
}

type click struct {
	page string
	at   time.Time
}

// countViews is what the page's queries should give, for the windows that end by a time.
func countViews(clicks []click, until time.Time) (views []pageViews) {
	const slide, day = 5 * time.Minute, 24 * time.Hour
	count := func(page string, from time.Time, length time.Duration) (n int) {
		for _, c := range clicks {
			if c.page == page && !c.at.Before(from) && c.at.Before(from.Add(length)) {
				n++
			}
		}
		return n
	}
	for _, c := range clicks {
		for _, start := range []time.Time{c.at.Truncate(slide), c.at.Truncate(slide).Add(-slide)} {
			v := pageViews{c.page, start, start.Add(2 * slide), count(c.page, start, 2*slide), count(c.page, start.Truncate(day).Add(-day), day)}
			if !v.End.After(until) && !slices.Contains(views, v) {
				views = append(views, v)
			}
		}
	}
	return sortedViews(views)
}

func TestInteropStreamingWindow(t *testing.T) {
	t.Parallel()
	engine, s := spark.Shared(t), serveForPage(t, streamingPage, "--partitions", "3")
	client := s.client(kgo.AllowAutoTopicCreation(), kgo.TransactionalID("clicks"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	ten := time.Date(2026, 1, 31, 10, 0, 0, 0, time.UTC)
	var stored []click
	send := func(end kgo.TransactionEndTry, clicks ...click) {
		t.Helper()
		var records []*kgo.Record
		for _, c := range clicks {
			records = append(records, &kgo.Record{Topic: "clicks", Value: fmt.Appendf(nil, `{"page":%q,"clicked_at":%q}`, c.page, c.at.Format(time.RFC3339))})
		}
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(patient(t), records...).FirstErr())
		must(t, client.EndTransaction(patient(t), end))
		if end == kgo.TryCommit {
			stored = append(stored, clicks...)
			s.awaitRows("clicks", len(stored))
		}
	}
	every := func(step time.Duration, from time.Time, count int, pages ...string) (clicks []click) {
		for i := range count {
			clicks = append(clicks, click{pages[i%len(pages)], from.Add(time.Duration(i) * step)})
		}
		return clicks
	}
	expect := func(what string, got, want []pageViews) {
		t.Helper()
		if diff := cmp.Diff(want, sortedViews(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}

	send(kgo.TryCommit, every(time.Minute, ten.AddDate(0, 0, -1), 7, "/", "/", "/pricing")...)
	send(kgo.TryAbort, every(time.Second, ten, 5, "/aborted")...)
	send(kgo.TryCommit, every(15*time.Second, ten, 50, "/", "/pricing", "/", "/new")...)
	engine.Script(t, writeFile(t, "window.py", s.examples(streamingPage, "py", 2)[0]+"kept['page_views'] = query\nquery.processAllAvailable()"))

	// The job is running. One of these clicks is out of order but in time, and one is late.
	late := click{"/", ten.Add(time.Minute)}
	send(kgo.TryCommit, append(every(45*time.Second, ten.Add(13*time.Minute), 24, "/new", "/"), click{"/pricing", ten.Add(12 * time.Minute)}, late)...)
	engine.Script(t, writeFile(t, "stop.py", "query = kept.pop('page_views')\ntry:\n    query.processAllAvailable()\nfinally:\n    query.stop()"))

	query, watermark := s.examples(streamingPage, "sql", 1)[0], s.listedWatermark("clicks", "--server", s.http)
	until, err := time.Parse(time.RFC3339, watermark)
	if err != nil || !strings.Contains(query, "'"+watermark+"'") {
		t.Fatalf("the table's watermark is %q, which is not the page's", watermark)
	}
	inTime := countViews(stored[:len(stored)-1], until)
	s.awaitRows("page_views", len(inTime))
	s.awaitDrained()
	expect("page_views", read[pageViews](s, "page,window_start,window_end,clicks,clicks_day_before", "page_views")[0], inTime)
	expect("DuckDB's rows", decodeAll[pageViews](t, readers.Run(t, "testdata/duckdb_sql.py", writeFile(t, "window.sql", query))), countViews(stored, until))
}

func TestInteropStreamingMerge(t *testing.T) {
	t.Parallel()
	engine, s := spark.Shared(t), serveForPage(t, streamingPage)
	const topic = "shop.public.customers"
	client, job, sent := s.client(kgo.AllowAutoTopicCreation()), writeFile(t, "merge.py", s.examples(streamingPage, "py", 2)[1]), 0
	// A change is "op id city".
	apply := func(changes []string, want ...string) {
		t.Helper()
		var records []*kgo.Record
		for _, change := range changes {
			part := strings.Fields(change)
			key, before, after := fmt.Appendf(nil, `{"id":%s}`, part[1]), "null", fmt.Sprintf(`{"id":%s,"name":"n%[1]s","city":%q}`, part[1], part[2])
			if part[0] == "d" {
				before, after = string(key), "null"
			}
			value := fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{"connector":"postgresql"},"op":%q,"ts_ms":1}`, before, after, part[0])
			if records = append(records, &kgo.Record{Topic: topic, Key: key, Value: value}); part[0] == "d" {
				records = append(records, &kgo.Record{Topic: topic, Key: key})
			}
		}
		must(t, client.ProduceSync(patient(t), records...).FirstErr())
		sent += len(records)
		s.awaitRows(topic, sent)
		engine.Script(t, job)
		var got []string
		for _, row := range decodeAll[struct {
			ID         int
			Name, City string
		}](t, []byte(strings.Join(commandLines(t, s.dir, "cat", "--lake", filepath.Join(s.dir, "lake"), "customers"), "\n"))) {
			got = append(got, fmt.Sprint(row.ID, " ", row.Name, " ", row.City))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("after %q the rows are %q, want %q", changes, got, want)
		}
	}
	apply([]string{"r 1 Oslo", "c 2 Rome", "u 2 Bern", "u 2 Lima", "c 3 Kyiv", "d 3 -", "c 4 Baku", "c 5 Doha"},
		"1 n1 Oslo", "2 n2 Lima", "4 n4 Baku", "5 n5 Doha")
	apply([]string{"u 1 Riga", "d 1 -", "d 2 -", "c 2 Suva", "u 4 Male", "u 4 Apia", "c 3 Lome", "d 9 -"},
		"2 n2 Suva", "3 n3 Lome", "4 n4 Apia", "5 n5 Doha")
}
