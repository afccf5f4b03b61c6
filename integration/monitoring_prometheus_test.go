//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"lakeward/internal/bench"
	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/store/cloudtest"
	"lakeward/internal/toolcache"
)

// troubledServer has all doors, and some of each trouble that only then has a series.
func troubledServer(t *testing.T) *server {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	s := serve(t, t.TempDir(), "--grpc", "127.0.0.1:0", "--mqtt", "127.0.0.1:0", "--quota", "1MiB", "--commit-interval", "10ms",
		"--catalog", untrusted.URL, "--catalog-schema", "main.raw")
	for _, topic := range []string{"fine", "paused", "parked"} {
		s.produce(topic, firstRecord)
		s.awaitRows(topic, 1)
	}
	s.shell(`"$LAKEWARD" pause paused`)
	s.await("the commit to be confirmed", func() bool { return s.states()["parked"].PendingBytes == 0 })
	must(t, os.Rename(s.table("parked"), s.table("elsewhere")))
	must(t, os.WriteFile(s.table("retrying"), nil, 0o600))
	s.produce("parked", firstRecord)
	s.produce("retrying", firstRecord)

	tr := newTraffic(t)
	tr.start(s, events(1), 1<<30, 10*time.Millisecond, "busy")
	s.await("compaction to look", func() bool {
		time.Sleep(100 * time.Millisecond)
		return len(s.series("lakeward_table_files")) > 0
	})
	tr.end()

	w := tr.connect(s)
	w.timeout = 100 * time.Millisecond
	send := func(topic string, b batch) {
		_, err := w.produce(topic, b)
		must(t, err)
	}
	send("paused", events(700))
	send("paused", events(700))
	send("fine", events(1))
	w.sequences["fine"] = 0
	send("fine", events(1))
	w.sequences["fine"] = 9
	send("fine", events(1))
	return s
}

// pooledServer is sent records by plain producers, of which it must not warn.
func pooledServer(t *testing.T) *server {
	minio, etcd := cloudtest.MinIO(t), clustertest.StartEtcd(t, clustertest.Options{})
	s := launch(t, t.TempDir(), "env", append(minio.Env(), binary, "serve", "--lake", minio.Lake, "--etcd", etcd.Address, "--peer", "127.0.0.1:0", "--lease", "60s")...).ready()
	s.produce("t", firstRecord)
	s.shell(`echo '{"id":2}' | kcat -P -b localhost:9092 -t t -X enable.idempotence=true`)
	rows, err := bench.Generate(t.Context(), bench.Data{Workload: bench.Small}, 10)
	must(t, err)
	producer, err := bench.Connect(patient(t), s.kafka, bench.Load{Rows: rows, Topic: "small", Count: 10, Connections: 1, OpensAtOnce: true})
	must(t, err)
	producer.Close()
	if log := s.stderr.String(); strings.Contains(log, "refused") {
		t.Errorf("producers have made a pool's node log:\n%s", log)
	}
	return s
}

type prometheus struct{ *server }

func startPrometheus(t *testing.T, secured *securedServer, plain ...*server) prometheus {
	program, err := toolcache.Prometheus("prometheus")
	must(t, err)
	config := fmt.Sprintf(`
global: {scrape_interval: 500ms}
scrape_configs:
  - {job_name: lakeward-tls, scheme: https, tls_config: {ca_file: %q}, static_configs: [{targets: [%q]}]}
  - job_name: lakeward
    static_configs:
`, secured.authority.File, strings.TrimPrefix(secured.http, "https://"))
	for _, s := range plain {
		config += fmt.Sprintf("      - targets: [%q]\n", strings.TrimPrefix(s.http, "http://"))
	}
	address := clustertest.FreeAddress(t)
	p := prometheus{launch(t, t.TempDir(), program, "--config.file", writeFile(t, "prometheus.yml", config), "--storage.tsdb.path", "data", "--web.listen-address", address)}
	p.http = "http://" + address
	p.await("Prometheus to start", func() bool { return strings.Contains(p.stderr.String(), "ready to receive") })
	return p
}

// results returns the labels of a query's results, once it has some.
func (p prometheus) results(query string) (labels []map[string]string) {
	p.t.Helper()
	p.await("data for "+query, func() bool {
		var answer struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		must(p.t, json.Unmarshal([]byte(p.get("/api/v1/query?query="+url.QueryEscape(query))), &answer))
		for _, result := range answer.Data.Result {
			labels = append(labels, result.Metric)
		}
		if labels == nil {
			time.Sleep(100 * time.Millisecond)
		}
		return labels != nil
	})
	return labels
}

var (
	selectors   = regexp.MustCompile(`\b((?:lakeward|process)_\w+|up\b)(\{[^}]*\})?`)
	matchers    = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	groupings   = regexp.MustCompile(`(?:by|without|on|ignoring) \(([^)]*)\)`)
	shownLabels = regexp.MustCompile(`\{\{(?: \$labels\.)?(\w+) ?\}\}`)
	comparisons = regexp.MustCompile(` (>|<|==) `)
)

// check fails unless each selector of the query finds series, they have all labels that
// it names, and its results have the labels that text shows.
func (p prometheus) check(query, text string) {
	p.t.Helper()
	expect := func(series []map[string]string, label string) {
		if !slices.ContainsFunc(series, func(labels map[string]string) bool { return labels[label] != "" }) {
			p.t.Errorf("%s: there is no label %q", query, label)
		}
	}
	var all []map[string]string
	for _, selector := range selectors.FindAllString(query, -1) {
		series := p.results(selector)
		for _, matcher := range matchers.FindAllStringSubmatch(selector, -1) {
			expect(series, matcher[1])
		}
		all = append(all, series...)
	}
	for _, grouping := range groupings.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(grouping[1], ", ") {
			expect(all, label)
		}
	}
	results := p.results(query)
	for _, shown := range shownLabels.FindAllStringSubmatch(text, -1) {
		expect(results, shown[1])
	}
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(filepath.Join("..", path))
	must(t, err)
	return content
}

func TestInteropMonitoring(t *testing.T) {
	t.Parallel()
	secured := serveTLS(t, func(*securedServer) []string { return []string{"--users", "users.yaml", "--open-metrics"} })
	troubled, pooled := troubledServer(t), pooledServer(t)
	p := startPrometheus(t, secured, troubled, pooled)

	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	must(t, yaml.Unmarshal(contentOf(t, "deploy/alerts.yaml"), &file))
	queries := 0
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			// A comparison then has a result wherever its two sides meet.
			p.check(comparisons.ReplaceAllString(rule.Expr, " $1 bool "), rule.Annotations.Summary)
			queries++
		}
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal(contentOf(t, "deploy/dashboard.json"), &dashboard))
	chosen := strings.NewReplacer("$job", "lakeward", "$instance", ".+", "$table", ".+", "$__rate_interval", "1m")
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query)
			p.check(chosen.Replace(parts[1]), "{{"+parts[2]+"}}")
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			p.check(chosen.Replace(target.Expr), target.LegendFormat)
			queries++
		}
	}
	if queries < 50 {
		t.Errorf("only %d queries were found", queries)
	}

	promtool, err := toolcache.Prometheus("promtool")
	must(t, err)
	for _, metrics := range []string{troubled.get("/metrics"), pooled.get("/metrics"), secured.metrics()} {
		lint := command(patient(t), "", promtool, "check", "metrics")
		lint.Stdin = strings.NewReader(metrics)
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("promtool check metrics: %v\n%s", err, out)
		}
	}
	checkMetricsPage(t, p.results(`{__name__=~"lakeward_.+"}`))
}

// checkMetricsPage wants a row for each series, with its labels.
func checkMetricsPage(t *testing.T, served []map[string]string) {
	rows, word := map[string][]string{}, regexp.MustCompile(`\w+`)
	for _, row := range regexp.MustCompile("(?m)^\\| (`lakeward_[^|]*)\\|([^|]*)").FindAllStringSubmatch(string(contentOf(t, "docs/metrics.md")), -1) {
		for _, name := range word.FindAllString(row[1], -1) {
			rows[name] = word.FindAllString(row[2], -1)
		}
	}
	for _, series := range served {
		name := regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(series["__name__"], "")
		labels, listed := rows[name]
		for _, label := range slices.Concat(labels, []string{"__name__", "job", "instance", "le"}) {
			delete(series, label)
		}
		if !listed || len(series) > 0 {
			t.Errorf("docs/metrics.md lacks %s, or its labels %v", name, slices.Collect(maps.Keys(series)))
		}
	}
}
