//go:build interop

package deploy

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"lakeward/internal/toolcache"
)

func matches(t *testing.T, path, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, path), -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestInteropAlerts(t *testing.T) {
	promtool, err := toolcache.Prometheus("promtool")
	must(t, err)
	for _, args := range [][]string{{"check", "rules", "alerts.yaml"}, {"test", "rules", "testdata/alerts.yaml"}} {
		if out, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}

	alerts := matches(t, "alerts.yaml", `- alert: (\w+)`)
	if diff := cmp.Diff(alerts, matches(t, "testdata/alerts.yaml", `alertname="(\w+)"`)); diff != "" || len(alerts) == 0 {
		t.Errorf("-alerts +those seen to fire:\n%s", diff)
	}
	if diff := cmp.Diff(alerts, matches(t, "../docs/operations.md", `(?m)^### (Lakeward\w+)\n\n\S`)); diff != "" {
		t.Errorf("-alerts +headings:\n%s", diff)
	}
	for _, rule := range strings.Split(read(t, "alerts.yaml"), "- alert: ")[1:] {
		if name, _, _ := strings.Cut(rule, "\n"); !strings.Contains(rule, "runbook: docs/operations.md#"+strings.ToLower(name)+"\n") {
			t.Errorf("%s does not name its heading", name)
		}
	}
}

func TestInteropChartOffersTheAlerts(t *testing.T) {
	k, values, dir := &kubernetes{home: t.TempDir()}, documented(t), t.TempDir()
	must(t, k.helm(t, "template", "lakeward", chart, "-f", values, "--output-dir", dir, "--set-file", "alerts.rules=alerts.yaml", "--set", "alerts.labels.release=watch"))
	var rendered struct {
		Metadata struct{ Labels map[string]string }
		Spec     any
	}
	var rules any
	must(t, yaml.Unmarshal([]byte(read(t, filepath.Join(dir, "lakeward", "templates", "prometheusrule.yaml"))), &rendered))
	must(t, yaml.Unmarshal([]byte(read(t, "alerts.yaml")), &rules))
	if diff := cmp.Diff(rules, rendered.Spec); diff != "" || rendered.Metadata.Labels["release"] != "watch" {
		t.Errorf("the labels are %v; -file +chart:\n%s", rendered.Metadata.Labels, diff)
	}
	expectFailure(t, k.helm(t, "template", "lakeward", chart, "-f", values, "--set", "alerts.rules=alerts.yaml"), "--set-file")
}
