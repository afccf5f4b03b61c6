package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"lakeward/internal/store/cloudtest"
)

// The lake is in the same bucket as the looked-up tables, and so inside the one at its root.
func TestTablesInABucketAreRegisteredAndLookedUp(t *testing.T) {
	t.Parallel()
	l := newCloudLake(t, cloudtest.MinIO(t))
	found := map[string]string{"root": l.store.Lake, "deep": l.store.Lake + "/50% é/deep"}
	var entries sync.Map
	for name, location := range found {
		spelled := strings.NewReplacer("s3:", "s3a:", "%", "%25", " ", "%20").Replace(location)
		entries.Store("main.sales."+name, fmt.Sprintf(`{"table_type":"EXTERNAL","data_source_format":"DELTA","storage_location":"%s/"}`, spelled))
	}
	catalog := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var made struct{ Name string }
		body, _ := io.ReadAll(r.Body)
		if entry, ok := entries.Load(path.Base(r.URL.Path)); ok {
			_, _ = io.WriteString(w, entry.(string))
		} else if json.Unmarshal(body, &made) == nil {
			entries.Store("main.raw."+made.Name, string(body))
		} else {
			http.Error(w, `{"error_code":"NOT_FOUND"}`, http.StatusNotFound)
		}
	}))
	t.Cleanup(catalog.Close)
	for _, name := range []string{"root", "deep"} {
		key := strings.TrimPrefix(found[name]+"/_delta_log/00000000000000000000.json", l.store.Lake+"/")
		must(t, l.store.PutS3(t.Context(), key, `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`+"\n"+
			`{"metaData":{"id":"`+name+`","format":{"provider":"parquet","options":{}},"partitionColumns":["kind"],"configuration":{},"schemaString":`+
			`"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},{\"name\":\"kind\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}}]}"}}`))
	}

	file := writeFile(t, "c.yaml", "topics:\n  - {match: 'sales.*', catalog_mode: lookup, upkeep: all}\n")
	s := l.serve("--config", file, "--catalog", catalog.URL, "--catalog-schema", "main.raw")
	for _, topic := range []string{"events", "sales.root", "sales.deep"} {
		s.produce(topic, `{"id":1,"kind":"a/b"}`, `{"id":2,"kind":"c"}`, `{"id":`)
	}
	s.awaitNoBacklog("sales.root")
	s.await("the entry", func() bool { return s.cloudStatus("events").CatalogEntry != "" })
	s.stop()
	if entry, _ := entries.Load("main.raw.events"); !strings.Contains(fmt.Sprint(entry), `"`+l.url+`/events"`) {
		t.Errorf("the entry is %s", entry)
	}
	for _, topic := range []string{"sales.root", "sales.deep"} {
		l.run(0, `{"id":1,"kind":"a/b"`, "cat", "--lake", l.url, topic)
		l.run(0, "reason", "cat", "--lake", l.url, topic+"~rejected")
		l.run(0, "with 2 files agrees with its log", "check", "--lake", l.url, topic)
	}
	l.run(0, "would gain no columns", "check", "--lake", l.url, "sales.deep", "--sample", writeFile(t, "sample", `{"id":3}`))
	l.url = l.store.Lake
	l.wantIDs("", []int{1, 2})
}
