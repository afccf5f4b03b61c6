package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"lakeward/internal/auth"
	"lakeward/internal/schemas"
	"lakeward/internal/store"
	"lakeward/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newLake() store.Store { return store.Local(vfs.NewMem(), "/lake") }

// faultyLake can be unreachable, and can let a rival write just before a put.
type faultyLake struct {
	store.Store
	down  atomic.Bool
	rival atomic.Pointer[func()]
}

func (l *faultyLake) List(ctx context.Context, dir, after string) ([]string, error) {
	if l.down.Load() {
		return nil, errors.New("the lake is down")
	}
	return l.Store.List(ctx, dir, after)
}

func (l *faultyLake) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if rival := l.rival.Swap(nil); rival != nil {
		(*rival)()
	}
	return l.Store.PutIfAbsent(ctx, name, data)
}

type node struct {
	*Registry
	t    testing.TB
	mux  *http.ServeMux
	stop func()
}

func start(t testing.TB, disk vfs.FS, o Options) *node {
	t.Helper()
	log, err := wal.Open("data", wal.Options{FS: disk, MemoryBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	n := &node{t: t, mux: http.NewServeMux()}
	if n.Registry, err = Open(log, o); err != nil {
		t.Fatal(err)
	}
	Mount(n.mux, func() (*Registry, error) { return n.Registry, nil })
	n.stop = sync.OnceFunc(func() { n.Close(); _ = log.Close() })
	t.Cleanup(n.stop)
	return n
}

// send takes a line like "GET /subjects".
func (n *node) send(line, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	w, ctx := httptest.NewRecorder(), auth.NewContext(context.Background(), auth.Anonymous)
	n.mux.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)))
	return w
}

func (n *node) want(line, body, part string) {
	n.t.Helper()
	if got := n.send(line, body).Body.String(); !strings.Contains(got, part) {
		n.t.Errorf("%.100s answered %.300s; want %s", line, got, part)
	}
}

func body(text string, references ...Reference) string {
	data, _ := json.Marshal(Schema{Text: text, References: references})
	return string(data)
}

func record(name, kind string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":"a","type":%q}]}`, name, kind)
}

func (n *node) register(subject, text string, references ...Reference) (s Schema) {
	n.t.Helper()
	w := n.send("POST /subjects/"+subject+"/versions", body(text, references...))
	if err := json.Unmarshal(w.Body.Bytes(), &s); err != nil || s.ID == 0 {
		n.t.Fatalf("registering under %s: %s", subject, w.Body)
	}
	return s
}

func TestIDsKeepTheirMeaning(t *testing.T) {
	for _, lost := range []string{"disk", "lake", "disk, then lake", "lake, then disk", "both"} {
		t.Run(lost, func(t *testing.T) {
			disk, lake := vfs.NewCrashableMem(), newLake()
			n := start(t, disk, Options{Lake: lake})
			n.register("old", `"int"`)
			backup := disk.CrashClone(vfs.CrashCloneCfg{})
			first := n.register("gone", `"long"`)
			n.want("DELETE /subjects/gone", "", "[1]")
			n.want("DELETE /subjects/gone?permanent=true", "", "[1]")
			n.want("PUT /config/old", `{"compatibility":"full"}`, "FULL")
			for step := range strings.SplitSeq(lost, ", then ") {
				if n.stop(); step != "lake" {
					disk = backup.CrashClone(vfs.CrashCloneCfg{})
				}
				if step != "disk" {
					lake = newLake()
				}
				n = start(t, disk, Options{Lake: lake})
				if other := n.register("new", `"string"`); other.ID == first.ID {
					t.Errorf("id %d was used again", other.ID)
				}
			}
			if lost == "both" {
				// Producers that still use the id need only one registration.
				n.register("gone", `"long"`)
			} else {
				n.want("GET /subjects?deleted=true", "", `["new","old"]`)
				n.want("GET /config/old", "", "FULL")
			}
			source := n.Known(schemas.Ref{ID: first.ID})
			if source == nil || source.Text != `"long"` || source != n.Known(schemas.Ref{GUID: uuid.MustParse(first.GUID)}) {
				t.Errorf("id %d means %+v, and its GUID must mean the same", first.ID, source)
			}
		})
	}
}

func TestTakenIDIsPassedOver(t *testing.T) {
	id := start(t, vfs.NewMem(), Options{Lake: newLake()}).register("a", `"int"`).ID
	n := start(t, vfs.NewMem(), Options{Lake: newLake()})
	n.want("PUT /mode/b", `{"mode":"IMPORT"}`, "IMPORT")
	n.want("POST /subjects/b/versions", fmt.Sprintf(`{"schema":"\"long\"","id":%d}`, id), fmt.Sprint(id))
	if got := n.register("a", `"int"`).ID; got != id+1 {
		t.Errorf("got id %d, want %d", got, id+1)
	}
}

func TestPendingRecordsKeepTheirMeaningInAnotherLake(t *testing.T) {
	importOne := func(disk vfs.FS, lake store.Store, text string) {
		n := start(t, disk, Options{Lake: lake})
		n.want("PUT /mode", `{"mode":"IMPORT"}`, "IMPORT")
		n.want("POST /subjects/a/versions", fmt.Sprintf(`{"schema":%q,"id":1}`, text), `"id":1`)
		n.stop()
	}
	disk, other := vfs.NewMem(), newLake()
	importOne(disk, newLake(), `"int"`)
	importOne(vfs.NewMem(), other, `"long"`)
	for range 2 {
		n := start(t, disk, Options{Lake: other})
		n.want("GET /schemas/ids/2", "", "40403")
		n.want("GET /schemas/ids/1/schema", "", `"int"`)
		n.stop()
	}
}

func TestUnreachableLake(t *testing.T) {
	disk, lake := vfs.NewMem(), &faultyLake{Store: newLake()}
	n := start(t, disk, Options{Lake: lake})
	first := n.register("a", `"int"`)
	n.stop()
	lake.down.Store(true)
	n = start(t, disk, Options{Lake: lake, Wait: time.Hour})
	if again := n.register("a", `{"type": "int"}`); again.ID != first.ID {
		t.Errorf("registered again as %+v", again)
	}
	n.want("POST /subjects/a", body(`"int"`), first.GUID)
	n.want(fmt.Sprint("GET /schemas/ids/", first.ID), "", first.GUID)
	n.want("GET /subjects/b/versions", "", "40401")
	n.want("GET /schemas/ids/1", "", "50001")
	n.want("POST /subjects/a/versions", body(`"long"`), "50001")
	start(t, vfs.NewMem(), Options{Lake: lake}).want("GET /subjects", "", "50001")

	unknown := func(want error) {
		t.Helper()
		sources, errs := n.Resolve(t.Context(), []schemas.Ref{{ID: first.ID}, {ID: 1}})
		if sources[0] == nil || errs[0] != nil || !errors.Is(errs[1], want) || errors.Is(want, schemas.ErrUnreachable) != errors.Is(errs[1], schemas.ErrUnreachable) {
			t.Errorf("got %v, want %v", errs, want)
		}
	}
	unknown(schemas.ErrUnreachable)
	n.outage.First = n.outage.First.Add(-time.Hour)
	unknown(schemas.ErrLongOutage)
	lake.down.Store(false)
	unknown(ErrUnknown)
}

func TestAnotherWriterWasFirst(t *testing.T) {
	lake := &faultyLake{Store: newLake()}
	n, other := start(t, vfs.NewMem(), Options{Lake: lake}), start(t, vfs.NewMem(), Options{Lake: lake.Store})
	rival := func() { other.want("POST /subjects/a/versions", body(`"int"`), `"version":1`) }
	lake.rival.Store(&rival)
	n.want("POST /subjects/a/versions", body(`"string"`), `"error_code":409`)

	n.register("part", record("Part", "int"))
	whole := other.register("whole", record("Whole", "Part"), Reference{"Part", "part", 1})
	if sources, errs := n.Resolve(t.Context(), []schemas.Ref{{ID: whole.ID}}); errs[0] != nil || sources[0].References["Part"] == nil {
		t.Errorf("a fresh look found %v, %v", sources, errs)
	}
	n.want(fmt.Sprint("GET /schemas/ids/", other.register("b", `"bytes"`).ID), "", "bytes")
}

func TestDamagedObjectIsNamed(t *testing.T) {
	const name = "_lakeward/definitions/schemas/00000000000000000000.json"
	for content, want := range map[string]string{
		`{"version":1,"records":[{"key":"id/1","revision":1,"value":{"id":2}}]}`: "is damaged",
		`{"version":2}`: "run a newer Lakeward",
	} {
		disk, lake := vfs.NewMem(), newLake()
		n := start(t, disk, Options{Lake: lake})
		n.register("a", `"int"`)
		if err := lake.Put(t.Context(), name, []byte(content)); err != nil {
			t.Fatal(err)
		}
		n.want("POST /subjects/b/versions", body(`"int"`), want)
		if err := lake.Delete(t.Context(), name); err != nil {
			t.Fatal(err)
		}
		n.register("b", `"int"`)
		start(t, vfs.NewMem(), Options{Lake: lake}).want("GET /subjects", "", `["a","b"]`)
	}
}

func TestLimitsAndBadInput(t *testing.T) {
	n := start(t, vfs.NewMem(), Options{Lake: newLake(), MemoryBytes: 100_000})
	const register = "POST /subjects/a/versions"
	n.want(register, body(`"int"`+strings.Repeat(" ", TextBytesMax)), "42209")
	n.want(register, strings.Repeat(" ", bodyBytesMax+1), `"error_code":413`)
	n.want(register, body(`"int"`, make([]Reference, PartsMax+1)...), "42209")
	n.want(register, body(`"int"`+strings.Repeat(" ", 100_000)), "the registry is full")
	n.want(register, `{"schema":{"type":"int"}}`, "as a string")
	n.want(register, "{\"schema\":\"\xff\"}", "not UTF-8")
	n.want(register, `{}`, "Empty schema")
	n.want(register, `{"schema":"x","schemaType":"XML"}`, "42201")
	n.want("POST /subjects/a%0Ab/versions", body(`"int"`), "42208")
	n.want("GET /subjects/"+strings.Repeat("a", subjectBytesMax+1)+"/versions", "", "42208")
	n.want("GET /subjects/a/b/versions", "", "%2F")
	n.want("PUT /config", `{"compatibility":"sideways"}`, "42203")
	n.want("PUT /mode", `{"mode":"x"}`, "42204")
	n.want("POST /subjects/%2E%2E/versions/", "\ufeff"+`{"schema":"\"int\"","schemaType":"avro","references":null,"metadata":null}`+"\r\n", `"version":1`)
	n.want("GET /subjects/:.:../versions/-1/schema", "", `"int"`)

	n.register("p0", record("P0", "int"))
	next := func(i int) (string, Reference) {
		return record(fmt.Sprint("P", i), fmt.Sprint("P", i-1)), Reference{fmt.Sprint("P", i-1), fmt.Sprint("p", i-1), 1}
	}
	for i := 1; i <= DepthMax; i++ {
		text, reference := next(i)
		n.register(fmt.Sprint("p", i), text, reference)
	}
	n.want(register, body(next(DepthMax+1)), "nested more than")
}

func TestLongHistoriesAreRefused(t *testing.T) {
	n := start(t, vfs.NewMem(), Options{Lake: newLake()})
	large := n.register("large", `"int"`+strings.Repeat(" ", 10_000))
	_, err := change(t.Context(), n.Registry, func() (_ bool, changed []definition, _ error) {
		for i := range int32(versionsMax) {
			changed = append(changed, &version{Subject: "a", Number: i + 1, ID: large.ID})
		}
		return true, changed, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	n.want("POST /subjects/a/versions", body(`"long"`), "limit of 10000 versions")
	n.want("POST /compatibility/subjects/a/versions", body(`"long"`), `"is_compatible":true`)
	n.want("PUT /config", `{"compatibility":"BACKWARD_TRANSITIVE"}`, "TRANSITIVE")
	n.want("POST /compatibility/subjects/a/versions", body(`"long"`), "that one check reads")
}

func FuzzRequest(f *testing.F) {
	f.Add(uint8(5), body(record("A", "int")))
	f.Add(uint8(5), body(record("B", "A"), Reference{"A", "a", -1}))
	f.Add(uint8(5), `{"schema":"\"int\"","id":3,"version":2,"guid":"x","metadata":{"a":1}}`)
	f.Add(uint8(24), `{"compatibility":"NONE"}`)
	f.Add(uint8(30), `{"mode":"IMPORT"}`)
	n := start(f, vfs.NewMem(), Options{Lake: newLake()})
	fill := strings.NewReplacer("{subject}", "a", "{version}", "latest", "{id}", "3", "{guid}", "x")
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		line := fill.Replace(routes[int(which)%len(routes)].pattern)
		if w := n.send(line, text); w.Code >= 500 || w.Header().Get("Content-Type") != ContentType || strings.Contains(w.Body.String(), "please report") {
			t.Errorf("%s answered %d %s", line, w.Code, w.Body)
		}
	})
}
