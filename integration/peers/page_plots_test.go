package peers

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/toolcache"
)

// plot is a row of panels of bars, as testdata/plot.py takes it.
type plot struct {
	File, Title string
	Panels      []panel
}

type panel struct {
	Title  string
	Groups []group
}

type group struct {
	Label string
	Bars  []bar
}

type bar struct {
	Contender, Label  string
	Median, Low, High float64
}

// addGroup adds a bar for each of those contenders that ran the case.
func (p *panel) addGroup(label string, s section, name string, figure func(run) float64, contenders ...string) {
	g := group{Label: strings.ReplaceAll(label, "`", "")}
	for _, contender := range contenders {
		if values := s.of(name, contender, figure); len(values) > 0 {
			g.Bars = append(g.Bars, bar{contender, values.short(), values.median(), slices.Min(values), slices.Max(values)})
		}
	}
	if len(g.Bars) > 0 {
		p.Groups = append(p.Groups, g)
	}
}

func efficiencyPlot(all results) plot {
	p := plot{File: "efficiency.svg", Title: "Thousand rows per CPU-second (more is better)"}
	for _, workload := range workloadNames {
		rows := panel{Title: workload + " rows"}
		for _, format := range formatNames {
			rows.addGroup(format, all.efficiency(), dataCase(workload, format), thousandRowsPerCPUSecond, lakeward, duckDB, kafkaSpark)
		}
		p.Panels = append(p.Panels, rows)
	}
	return p
}

func acknowledgementPlot(all results) plot {
	s, throughput, latency := all[acknowledgement], panel{Title: "MB/s (more is better)"}, panel{Title: "ms at 100,000 rows/s (less is better)"}
	contenders := []string{lakeward, lakewardPaused, kafkaSynced, kafkaUnsynced}
	for _, name := range []string{smallBatchCase, largeBatchCase} {
		throughput.addGroup(name, s, name, acknowledgedMBPerSecond, contenders...)
	}
	latency.addGroup("p50", s, loadedCase, acknowledgedP50, contenders...)
	latency.addGroup("p99", s, loadedCase, acknowledgedP99, contenders...)
	return plot{"acknowledgement.svg", "Acknowledgement", []panel{throughput, latency}}
}

func freshnessPlot(all results) plot {
	s, p50, p99 := all[freshness], panel{Title: "p50"}, panel{Title: "p99"}
	for _, name := range s.cases() {
		p50.addGroup(name, s, name, committedP50, lakeward, kafkaSpark, kafkaSparkAsync)
		p99.addGroup(name, s, name, committedP99, lakeward, kafkaSpark, kafkaSparkAsync)
	}
	return plot{"freshness.svg", "Milliseconds from send to commit (less is better)", []panel{p50, p99}}
}

// plotsOf leaves out the panels and plots that have nothing to show.
func plotsOf(all results) (plots []plot) {
	for _, p := range []plot{efficiencyPlot(all), acknowledgementPlot(all), freshnessPlot(all)} {
		if p.Panels = slices.DeleteFunc(p.Panels, func(p panel) bool { return len(p.Groups) == 0 }); len(p.Panels) > 0 {
			plots = append(plots, p)
		}
	}
	return plots
}

func drawPlots(tb testing.TB, dir string, plots []plot) {
	tb.Helper()
	if len(plots) == 0 {
		return
	}
	requirements, err := os.ReadFile(filepath.Join("testdata", "plot-requirements.txt"))
	must(tb, err)
	python, err := toolcache.Python(string(requirements))
	must(tb, err)
	text, err := json.Marshal(plots)
	must(tb, err)
	if out, err := exec.CommandContext(tb.Context(), python, filepath.Join("testdata", "plot.py"), dir, string(text)).CombinedOutput(); err != nil {
		tb.Fatalf("drawing the plots: %v\n%s", err, out)
	}
}
