package status

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/auth"
)

func TestVerdicts(t *testing.T) {
	now := time.Now()
	before := func(d time.Duration) time.Time { return now.Add(-d) }
	refused := func(reason string, age time.Duration, received time.Time) activity.Intake {
		return activity.Intake{LastReceived: received, Refusals: []activity.Refusal{{Time: before(age), Reason: reason}}}
	}
	rejected := func(age time.Duration, row time.Time) activity.Output {
		return activity.Output{LastRejected: before(age), LastRow: row, Rejections: []activity.Rejection{{}}}
	}
	fresh, never := Table{LastCommit: now}, time.Time{}
	for i, c := range []struct {
		entry          entry
		title, command string
	}{
		{entry{Table: Table{Version: -1}}, "Nothing received", ""},
		{entry{Table: Table{Version: 0}}, "Idle since the start", ""},
		{entry{Table: fresh}, "Committing", ""},
		{entry{Table: Table{LastCommit: before(time.Hour)}}, "Up to date", ""},
		{entry{Intake: activity.Intake{LastReceived: now}}, "Nothing to commit", ""},
		{entry{Intake: activity.Intake{LastReceived: now, HeldBytes: 1}}, "In an open transaction", ""},
		{entry{Table: fresh, Intake: activity.Intake{HeldBytes: 1}}, "Committing", ""},
		{entry{Table: Table{PendingRecords: 1, PendingAgeSeconds: 100}}, "Falling behind", ""},
		{entry{Table: Table{PendingRecords: 1, PendingAgeSeconds: 100}, Output: activity.Output{Interval: time.Hour}}, "Waiting for the next commit", ""},
		{entry{Intake: refused("corrupt", 24*time.Hour, never)}, "Batches refused", ""},
		{entry{Intake: refused("corrupt", 0, before(time.Hour))}, "Batches refused", ""},
		{entry{Table: fresh, Intake: refused("corrupt", time.Second, now)}, "Some batches refused", ""},
		{entry{Table: fresh, Intake: refused("corrupt", time.Hour, now)}, "Committing", ""},
		{entry{Table: fresh, Intake: refused("topic_unavailable", time.Second, now)}, "Committing", ""},
		{entry{Table: Table{Name: "t"}, Output: rejected(0, never)}, "Everything rejected", "lakeward cat t~rejected"},
		{entry{Table: Table{Name: "t", Location: "/my lake/t"}, Output: rejected(0, now)}, "Some records rejected", "lakeward cat --lake '/my lake' t~rejected"},
		{entry{Table: fresh, Output: rejected(time.Hour, now)}, "Committing", ""},
		{entry{Table: Table{Name: "-t", State: "paused"}, Intake: refused("topic_quota", 0, never)}, "Paused", "lakeward resume -- -t"},
		{entry{Table: Table{State: "retrying"}}, "Retrying", ""},
		{entry{Table: Table{Name: "t", State: "parked", Reason: "go on with `lakeward resume t`"}}, "Parked", "lakeward resume t"},
		{entry{Table: Table{Name: "t", State: "parked", Reason: "the column `lakeward resume x; reboot`"}}, "Parked", "lakeward check t"},
	} {
		if v := judge(&c.entry, now); v.Title != c.title || v.Command != c.command {
			t.Errorf("case %d: got %+v, not %q", i, v, c.title)
		}
	}
}

// crowd has 1,000 tables, of which t999 is parked, and 2,048 clients.
func crowd() ([]Table, Node) {
	var tables []Table
	n := Node{Host: "inside", Intakes: map[string]activity.Intake{}}
	for i := range 1000 {
		tables = append(tables, Table{Name: fmt.Sprint("t", i), State: "ok", PendingRecords: 1})
		n.Intakes[tables[i].Name] = activity.Intake{Exists: true, Received: slices.Repeat([]float32{12345}, activity.Steps)}
	}
	tables[999].State = "parked"
	for i := range 2048 {
		n.Flows = append(n.Flows, activity.Flow{Sender: activity.Sender{Client: fmt.Sprint("c", i)}, Topic: tables[i%1000].Name, Streams: 1})
	}
	return tables, n
}

func visitCrowd(visitor *auth.Principal, target, accept string) (w *httptest.ResponseRecorder, v view) {
	tables, n := crowd()
	mux := http.NewServeMux()
	mountPage(mux, Source{Tables: func() []Table { return tables }, Page: Page{
		Serving: func() error { return nil }, Nodes: func(context.Context, activity.Query) []Node { return []Node{n} },
	}})
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(auth.NewContext(context.Background(), visitor), http.MethodGet, target, nil)
	r.Header.Set("Accept", accept)
	mux.ServeHTTP(w, r)
	_ = json.Unmarshal(w.Body.Bytes(), &v) // Not every answer is a view.
	return w, v
}

func TestPageStaysSmallAndHasTroubleFirst(t *testing.T) {
	w, v := visitCrowd(auth.Anonymous, "/status/data", "")
	if v.Total != 1000 || v.Streams != 2048 || len(v.Rows) != shownMax || len(v.Flows) != shownMax || v.Rows[0].Name != "t999" || w.Body.Len() > 100_000 {
		t.Errorf("%d bytes: %.2000s", w.Body.Len(), w.Body)
	}
	if _, v = visitCrowd(auth.Anonymous, "/status/data?filter=+T998", ""); len(v.Rows) != 1 || len(v.Flows) != 2 || v.Total != 1000 {
		t.Errorf("the filter found %+v", v.Rows)
	}
}

func TestPageShowsOnlyWhatMayBeRead(t *testing.T) {
	visitor := auth.NewPrincipal("bob", auth.Grants{Read: []string{"t7"}, Write: []string{"*"}})
	w, v := visitCrowd(visitor, "/status/data", "")
	if v.Total != 1 || v.Troubled != 0 || v.PendingRecords != 1 || v.Received[0] != 12345 || len(v.Flows) != 3 || v.Nodes[0].Host != "" {
		t.Errorf("got %.2000s", w.Body)
	}
	for _, name := range []string{"t8", "unknown"} {
		if w, _ := visitCrowd(visitor, "/status/data?table="+name, ""); w.Code != http.StatusForbidden {
			t.Errorf("%s: got %d", name, w.Code)
		}
	}
}

func TestRootServesBrowsersAndRegistryClients(t *testing.T) {
	if w, _ := visitCrowd(auth.Anonymous, "/", "application/vnd.schemaregistry.v1+json, */*"); w.Body.String() != "{}\n" {
		t.Errorf("a registry's client got %s", w.Body)
	}
	w, _ := visitCrowd(auth.Anonymous, "/", "text/html,*/*")
	if !strings.HasPrefix(w.Body.String(), "<!doctype") || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("a browser got %v %s", w.Header(), w.Body)
	}
}

func TestExamplesQuoteTheVisitorsHost(t *testing.T) {
	examples := Doors{Kafka: "0.0.0.0:9092", Login: true}.examples(&http.Request{Host: "a'$(b):80"}, "users")
	if !strings.Contains(examples[0].Command, ` -b 'a'\''$(b):9092' -t users -X security.protocol=SASL_PLAINTEXT `) ||
		!strings.HasSuffix(examples[1].Command, ` 'http://a'\''$(b):80/v1/tables/users'`) {
		t.Errorf("got %+v", examples)
	}
}

func BenchmarkSurveyOfACrowd(b *testing.B) {
	tables, n := crowd()
	for b.Loop() {
		s := newSurvey(time.Now(), tables, []Node{n})
		v := newView(s, auth.Anonymous, false)
		v.list(s, auth.Anonymous, "")
		answer(httptest.NewRecorder(), http.StatusOK, v)
	}
}
