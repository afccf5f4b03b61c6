package peers

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables and plots of docs/performance.md from the stored results")

// docs is a folder that has the page and, beside it, a folder of its results and plots.
type docs string

const published docs = "../../docs"

const figuresFolder = "performance"

func (d docs) page() string    { return filepath.Join(string(d), "performance.md") }
func (d docs) figures() string { return filepath.Join(string(d), figuresFolder) }
func (d docs) results() string { return filepath.Join(d.figures(), "results.json") }

// tables has what goes between <!-- name --> and <!-- /name -->.
var tables = map[string]func(results) string{
	"targets": targetsTable, "efficiency": efficiencyTable, "runs": runsTable, "duckdb": duckDBTable, "disk": diskTable,
	"throughput": throughputTable, "acknowledgement": acknowledgementTable, "freshness": freshnessTable,
	"producers": producersTable, "one-record": oneRecordTable, "memory": memoryTable, "doors": doorsTable,
	"consumed": consumedTable, "consumers-cost": consumersCostTable,
	"machine": machineTable, "settings": settingsTable,
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// render returns the page as it is, and as the stored results would have it.
func (d docs) render(tb testing.TB) (stored, rendered string, plots []plot) {
	tb.Helper()
	all, err := readResults(d.results())
	must(tb, err)
	text, err := os.ReadFile(d.page())
	must(tb, err)
	rendered, plots = string(text), plotsOf(all)
	for name, table := range tables {
		opening, closing := "<!-- "+name+" -->\n", "<!-- /"+name+" -->\n"
		before, rest, _ := strings.Cut(rendered, opening)
		_, after, found := strings.Cut(rest, closing)
		if !found {
			tb.Fatalf("%s has no place for a table; add the lines\n%s%s", d.page(), opening, closing)
		}
		block := table(all)
		for _, p := range plots {
			if p.File == name+".svg" {
				block = fmt.Sprintf("![%s](%s/%s)\n\n%s", p.Title, figuresFolder, p.File, block)
			}
		}
		rendered = before + opening + "\n" + block + "\n" + closing + after
	}
	return string(text), rendered, plots
}

func (d docs) rewrite(tb testing.TB) {
	tb.Helper()
	_, page, plots := d.render(tb)
	must(tb, os.WriteFile(d.page(), []byte(page), 0o600))
	drawPlots(tb, d.figures(), plots)
}

// check fails unless the tables, and the figures on the plots, are those of the results.
func (d docs) check(tb testing.TB) {
	tb.Helper()
	const remedy = "run: go test ./integration/peers -run Page -update"
	stored, rendered, plots := d.render(tb)
	if stored != rendered {
		tb.Errorf("the tables of %s are not those of %s; %s", d.page(), d.results(), remedy)
	}
	for _, p := range plots {
		drawing, err := os.ReadFile(filepath.Join(d.figures(), p.File))
		must(tb, err)
		for _, panel := range p.Panels {
			for _, g := range panel.Groups {
				for _, b := range g.Bars {
					if !strings.Contains(string(drawing), ">"+b.Label+"</text>") {
						tb.Errorf("%s lacks the %s of %s for %s; %s", p.File, b.Label, b.Contender, g.Label, remedy)
					}
				}
			}
		}
	}
}

func TestPageShowsTheStoredResults(t *testing.T) {
	if *update {
		published.rewrite(t)
	}
	published.check(t)
}
