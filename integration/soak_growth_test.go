//go:build interop && linux

package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// soakSettled is the shortest run in which caches and the data directory fill before they are compared.
const soakSettled = 8 * time.Minute

// soakGauge is something that must stay flat.
type soakGauge struct {
	name string
	read func(s *server, metrics string) float64
	// It may rise by this share, and by slack besides.
	share, slack float64
	// fills says that it rises at first, and so is not judged in a short run.
	fills bool
}

var soakGauges = []soakGauge{
	{"heap MiB", soakMetric("go_memstats_heap_alloc_bytes", 1<<20), 0.1, 4, true},
	{"resident MiB", soakMetric("process_resident_memory_bytes", 1<<20), 0.1, 8, true},
	{"goroutines", soakMetric("go_goroutines", 1), 0.1, 8, false},
	{"open files", soakOpenFiles, 0.1, 6, false},
	// A busy WAL may keep 16 memtables of expired entries in Pebble's tables, and takes some 12 minutes to gather them.
	{"data MiB", soakDataMiB, 0.25, 64, true},
}

func soakMetric(name string, unit float64) func(*server, string) float64 {
	return func(s *server, metrics string) float64 {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			s.t.Fatalf("there is no metric %s", name)
		}
		return value / unit
	}
}

// soakOpenFiles leaves out one descriptor for each of the WAL's tables and bulk files, whose number
// rises and falls with the data directory. A file that is deleted but still open does count.
func soakOpenFiles(s *server, _ string) float64 {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.cmd.Process.Pid))
	if err != nil || len(links) == 0 {
		s.t.Fatalf("the server's open files cannot be listed: %v", err)
	}
	stored := map[string]bool{}
	for _, link := range links {
		if file, _ := os.Readlink(link); strings.HasSuffix(file, ".sst") || strings.HasSuffix(file, ".bulk") {
			stored[file] = true
		}
	}
	return float64(len(links) - len(stored))
}

// soakDataMiB passes over files that go while it counts.
func soakDataMiB(s *server, _ string) (size float64) {
	_ = filepath.WalkDir(filepath.Join(s.dir, "lakeward-data"), func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil {
			if info, err := entry.Info(); err == nil {
				size += float64(info.Size()) / (1 << 20)
			}
		}
		return nil
	})
	return size
}

type soakSample struct {
	at      time.Duration
	life    int
	records int64
	values  []float64
}

func (k *soak) sample() soakSample {
	s := soakSample{at: time.Since(k.began), life: 1 + k.kills + k.stops}
	for _, p := range k.producers {
		s.records += p.records.Load()
	}
	metrics := k.get("/metrics")
	for _, gauge := range soakGauges {
		s.values = append(s.values, gauge.read(k.server, metrics))
	}
	return s
}

// soakLevel is a gauge's lower quartile. A leak raises that, while a busy moment or a slow machine raises only the peaks.
func soakLevel(samples []soakSample, gauge int) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s.values[gauge]
	}
	slices.Sort(values)
	return values[len(values)/4]
}

// soakYoung keeps the first seconds of each life. How soon its caches fill after those depends on the machine.
func soakYoung(samples []soakSample) (young []soakSample) {
	var first soakSample
	for _, s := range samples {
		if s.life != first.life {
			first = s
		}
		if s.at-first.at < 5*time.Second {
			young = append(young, s)
		}
	}
	return young
}

// judgeGrowth compares the long life with itself, which shows what a process leaks, and
// late lives with early ones, which shows what piles up on the disk and is loaded again.
func (k *soak) judgeGrowth() {
	quarter := len(k.long) / 4
	for _, c := range []struct {
		what          string
		before, after []soakSample
	}{
		{"long life, 2nd to 4th quarter", k.long[quarter : 2*quarter], k.long[3*quarter:]},
		{"early to late lives", soakYoung(k.early[len(k.early)/2:]), soakYoung(k.late[len(k.late)/2:])},
	} {
		if len(c.before) == 0 || len(c.after) == 0 {
			k.verdict(false, "growth\t%s\tthe run was too short", c.what)
			continue
		}
		for i, gauge := range soakGauges {
			if gauge.fills && *soakDuration < soakSettled {
				continue
			}
			before, after := soakLevel(c.before, i), soakLevel(c.after, i)
			limit := before*(1+gauge.share) + gauge.slack
			k.verdict(after <= limit, "%s\t%s\t%.1f to %.1f, at most %.1f", gauge.name, c.what, before, after, limit)
		}
	}
}

func soakSampleRows(samples []soakSample) string {
	var rows strings.Builder
	rows.WriteString("until\tlife\trecords")
	for _, gauge := range soakGauges {
		rows.WriteString("\t" + gauge.name)
	}
	for _, s := range samples {
		fmt.Fprintf(&rows, "\n%s\t%d\t%d", s.at.Round(time.Second), s.life, s.records)
		for _, value := range s.values {
			fmt.Fprintf(&rows, "\t%.1f", value)
		}
	}
	return rows.String() + "\n"
}

// report has the levels in each quarter of the run's three parts, and the verdicts.
func (k *soak) report() string {
	var levels []soakSample
	for _, part := range [][]soakSample{k.early, k.long, k.late} {
		for samples := range slices.Chunk(part, max(1, (len(part)+3)/4)) {
			level := samples[len(samples)-1]
			level.values = nil
			for i := range soakGauges {
				level.values = append(level.values, soakLevel(samples, i))
			}
			levels = append(levels, level)
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "%s\n%s\n\n", soakSampleRows(levels), strings.Join(k.verdicts, "\n"))
	_ = table.Flush()

	connections := 0
	for _, c := range k.clients {
		c.mu.Lock()
		connections += c.connections
		c.mu.Unlock()
	}
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	took := time.Since(k.began)
	fmt.Fprintf(&text, "%s with seed %d: %d kills, %d SIGTERMs, %d connections. The server used %.2f of a core, and the tests' process %.2f.\n",
		took.Round(time.Second), k.seed, k.kills, k.stops, connections,
		k.serverCPU.Seconds()/took.Seconds(), float64(own.Utime.Nano()+own.Stime.Nano())/float64(took))
	if *soakDuration < soakSettled {
		fmt.Fprintf(&text, "Memory and the data directory are judged only from -soak %s on.\n", soakSettled)
	}
	return text.String()
}
