//go:build interop

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/spark"
)

// The subjects that docs/erasing.md erases, with a pause and without.
const erasedSubject, closedSubject = "customer-4711", "customer-0815"

// erasingRecipe has the page's blocks of SQL, for a lake.
type erasingRecipe struct{ newest, remove, vacuum, removeClosed, checkpoint []string }

func readErasingRecipe(t *testing.T, lake string) erasingRecipe {
	t.Helper()
	page, err := os.ReadFile("../docs/erasing.md")
	must(t, err)
	var blocks [][]string
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, strings.Split(strings.ReplaceAll(block[1], "/srv/lake", lake), ";\n"))
	}
	if len(blocks) != 5 {
		t.Fatalf("the page has %d blocks of SQL, and this test runs 5", len(blocks))
	}
	return erasingRecipe{blocks[0], blocks[1], blocks[2], blocks[3], blocks[4]}
}

// bystanders sends the records that must outlast an erasure.
type bystanders struct {
	client *kgo.Client
	ids    []string
}

func (b *bystanders) send(ctx context.Context, day string) error {
	id := len(b.ids)
	b.ids = append(b.ids, fmt.Sprintf(`{"id":%d}`, id))
	value := fmt.Appendf(nil, `{"id":%d,"day":%q,"customer":"other-%d","age":30}`, id, day, id)
	return b.client.ProduceSync(ctx, &kgo.Record{Topic: "users", Value: value}).FirstErr()
}

// beside keeps sending while work runs, but only until enough says so.
func (b *bystanders) beside(t *testing.T, enough func() bool, work func()) {
	t.Helper()
	done, failure := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		defer func() { failure <- err }()
		for err == nil && (enough == nil || !enough()) {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				err = b.send(t.Context(), "2026-01-31")
			}
		}
	}()
	defer func() { close(done); must(t, <-failure) }()
	work()
}

func TestInteropErasing(t *testing.T) {
	t.Parallel()
	engine := spark.Shared(t)
	// The log is kept for the longer of the two retentions, so the test can shorten it later.
	s := serve(t, t.TempDir(), "--commit-interval", "100ms", "--partition-by", "day", "--log-retention", "1s")
	recipe, table := readErasingRecipe(t, filepath.Join(s.dir, "lake")), spark.Path(s.table("users"))
	others := &bystanders{client: s.client(kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))}
	expectPlaces := func(when string, want ...string) {
		t.Helper()
		if got := placesHolding(t, s.dir, "lake"); !slices.Equal(got, want) {
			t.Fatalf("%s, the value is in %q, want %q", when, got, want)
		}
	}
	operate := func(verb string) { commandLines(t, s.dir, verb, "users", "--server", s.http) }

	// The subject's records wait in the WAL for a while, and share their files with others.
	must(t, others.send(t.Context(), "2026-01-30"))
	s.awaitDrained()
	operate("pause")
	must(t, others.send(t.Context(), "2026-01-30"))
	must(t, others.send(t.Context(), "2026-01-31"))
	must(t, others.client.ProduceSync(patient(t), subjectsRecords()...).FirstErr())
	if len(placesHolding(t, s.dir, "lakeward-data")) == 0 {
		t.Fatal("the search does not find the value in the WAL")
	}
	operate("resume")
	s.awaitDrained()
	engine.SQL(t, "ALTER TABLE "+table+" SET TBLPROPERTIES ('delta.enableDeletionVectors' = true)", recipe.newest[0])
	expectPlaces("at first", "users data", "users log", "users~rejected data")

	// Commits land between this DELETE's reading and its writing. Then they stop, so that a slow Spark catches up.
	wroteVector := func() bool {
		vectors, _ := filepath.Glob(filepath.Join(s.table("users"), "deletion_vector_*"))
		return len(vectors) > 0
	}
	others.beside(t, wroteVector, func() { engine.SQL(t, recipe.removeClosed...) })
	if !wroteVector() || !deleteLostRace(t, s) {
		t.Fatal("the DELETE from a closed partition met no commit of ours, or wrote no deletion vector")
	}
	others.beside(t, nil, func() {
		if _, err := engine.Try(patient(t), recipe.remove[0]); err == nil || !strings.Contains(err.Error(), "ConcurrentAppend") {
			t.Fatalf("a DELETE without a pause: got %v, want a conflict", err)
		}
		operate("pause")
		engine.SQL(t, recipe.remove...)
		expectPlaces("after the DELETE", "users data", "users log", "users~rejected data", "users~rejected log")
		engine.SQL(t, recipe.vacuum...)
		expectPlaces("after the VACUUM", "users log", "users~rejected log")
		for _, name := range []string{"users", "users~rejected"} {
			engine.SQL(t, "ALTER TABLE "+spark.Path(s.table(name))+" SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = '1 second')")
		}
		engine.SQL(t, recipe.checkpoint...)
		operate("resume")
	})
	s.awaitDrained()
	for resumed := int64(s.states()["users"].Version); newestCheckpoint(t, s.table("users")) < resumed; {
		must(t, others.send(t.Context(), "2026-01-31"))
		s.awaitDrained()
	}
	if len(placesHolding(t, s.dir, "lakeward-data")) == 0 {
		t.Fatal("the value is not retained")
	}
	_, err := s.deleteRecords("users", -1)
	must(t, err)
	for _, folder := range []string{"lake", "lakeward-data"} {
		s.await("the value to leave "+folder, func() bool {
			time.Sleep(200 * time.Millisecond) // A search reads every file.
			return len(placesHolding(t, s.dir, folder)) == 0
		})
	}
	s.stop()

	expectSameValues(t, "the remaining rows", engine.SQL(t, "SELECT id FROM "+table), others.ids)
	if got := commandLines(t, s.dir, "cat", "--no-meta", "users~rejected"); len(got) != 1 || !strings.Contains(got[0], `"value":"ew=="`) {
		t.Errorf("the rejected table has %q, want only the bystander's record", got)
	}
	if strings.Contains(s.stderr.String()+s.stdout.String(), erasedSubject) {
		t.Error("the server's log has the value")
	}
}

// deleteLostRace reports whether other commits came between a DELETE and the version that it read.
func deleteLostRace(t *testing.T, s *server) bool {
	t.Helper()
	type info struct {
		Operation   string
		ReadVersion int
	}
	for version, name := range s.logFiles("users", "*.json") {
		commit, err := os.ReadFile(name)
		must(t, err)
		if first := decodeAll[struct{ CommitInfo info }](t, commit)[0].CommitInfo; first.Operation == "DELETE" {
			return first.ReadVersion < version-1
		}
	}
	return false
}

// subjectsRecords have the subject in each place where a record can.
func subjectsRecords() []*kgo.Record {
	subject := []byte(erasedSubject)
	headers := []kgo.RecordHeader{{Key: "for", Value: subject}}
	records := []*kgo.Record{
		{Value: []byte(`{"id":-1,"day":"2026-01-30","customer":"` + closedSubject + `"}`)},
		{Value: []byte(`{"id":-2,"day":"2026-01-31","customer":"` + erasedSubject + `"}`)},
		{Value: []byte(`{"id":-3,"day":"2026-01-30","age":"` + erasedSubject + `"}`)},
		{Value: []byte(`{"id":-4,"day":"2026-01-31"}`), Headers: headers},
		{Key: subject},
		{Value: []byte(`{"customer":"` + erasedSubject)},
		{Value: []byte(`{"`), Key: subject},
		{Value: []byte(`{"`), Headers: headers},
		{Value: []byte(`{`)},
	}
	for _, r := range records {
		r.Topic = "users"
	}
	return records
}

// placesHolding names the parts of a folder whose files have the erased subject, as it is or inside Parquet's pages.
func placesHolding(t *testing.T, dir, folder string) []string {
	t.Helper()
	places := map[string]bool{}
	for name, content := range folderContents(t, filepath.Join(dir, folder)) {
		if strings.Contains(name+content, erasedSubject) || parquetHolds(t, content, erasedSubject) {
			top, rest, _ := strings.Cut(name, "/")
			switch {
			case strings.HasPrefix(rest, "_delta_log/"):
				name = top + " log"
			case strings.HasSuffix(rest, ".parquet"):
				name = top + " data"
			}
			places[name] = true
		}
	}
	return slices.Sorted(maps.Keys(places))
}

func parquetHolds(t *testing.T, content, text string) bool {
	t.Helper()
	if len(content) < 8 || !strings.HasPrefix(content, "PAR1") || !strings.HasSuffix(content, "PAR1") {
		return false
	}
	file, err := parquet.OpenFile(strings.NewReader(content), int64(len(content)))
	must(t, err)
	reader := parquet.NewReader(file)
	defer func() { _ = reader.Close() }()
	for rows := make([]parquet.Row, 1); ; {
		n, err := reader.ReadRows(rows)
		if n > 0 && slices.ContainsFunc(rows[0], func(v parquet.Value) bool {
			return v.Kind() == parquet.ByteArray && bytes.Contains(v.ByteArray(), []byte(text))
		}) {
			return true
		}
		if errors.Is(err, io.EOF) {
			return false
		}
		must(t, err)
	}
}
