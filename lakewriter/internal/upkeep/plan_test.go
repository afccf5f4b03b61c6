package upkeep

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	target      = 128 << 20
	footerBytes = 3000
)

// model is a table whose files hold numbered commits. It plans as the writer does: every
// few commits, and when a plan has asked for it.
type model struct {
	*testing.T
	rng       *rand.Rand
	now, next time.Time
	files     []File
	contents  map[int]content
	// sent counts each partition's commits.
	sent                         map[string]int
	commits, ids, rewrites, peak int
	writtenBytes, rewrittenBytes int64
}

// content is a run of one partition's commits, and the most that any was rewritten.
type content struct{ first, last, rewrites int }

func newModel(t *testing.T) *model {
	return &model{T: t, rng: rand.New(rand.NewPCG(1, 2)), now: time.Unix(1_700_000_000, 0), contents: map[int]content{}, sent: map[string]int{}}
}

func (m *model) put(f File, c content) {
	m.ids++
	f.Index, m.contents[m.ids] = m.ids, c
	m.files = append(m.files, f)
}

// commit adds a file of about rowBytes to each partition.
func (m *model) commit(rowBytes int64, partitions ...string) {
	for _, p := range partitions {
		size := rowBytes*3/4 + m.rng.Int64N(rowBytes/2)
		m.sent[p]++
		m.writtenBytes += size
		m.put(File{Partition: p, SizeBytes: size + footerBytes, History: HistoryOf(nil, m.now)}, content{m.sent[p], m.sent[p], 0})
	}
	if m.commits++; m.commits%CrowdFanIn == 0 {
		m.compact()
	}
}

func (m *model) pass(d time.Duration) {
	end := m.now.Add(d)
	if d >= time.Minute {
		m.compact()
	}
	for !m.next.IsZero() && !m.next.After(end) {
		m.now = m.next
		m.compact()
	}
	m.now = end
}

func (m *model) compact() {
	m.peak = max(m.peak, m.small())
	for {
		var groups []Group
		if groups, m.next = Plan(m.files, target, m.now); groups == nil {
			return
		}
		for _, g := range groups {
			m.merge(g)
		}
		m.files = slices.DeleteFunc(m.files, func(f File) bool { _, live := m.contents[f.Index]; return !live })
	}
}

func (m *model) merge(g Group) {
	merged := content{first: m.contents[g[0].Index].first}
	merged.last = merged.first - 1
	for _, f := range g {
		c, live := m.contents[f.Index]
		if !live || c.first != merged.last+1 || f.Partition != g[0].Partition || len(g) < 2 || g.SizeBytes() > target {
			m.Fatalf("a group of %d files and %d bytes has %+v of %q after %+v of %q", len(g), g.SizeBytes(), c, f.Partition, merged, g[0].Partition)
		}
		merged.last, merged.rewrites = c.last, max(merged.rewrites, c.rewrites+1)
		delete(m.contents, f.Index)
	}
	size := g.SizeBytes() - int64(len(g))*footerBytes
	m.rewrites, m.rewrittenBytes = max(m.rewrites, merged.rewrites), m.rewrittenBytes+size
	m.put(File{Partition: g[0].Partition, SizeBytes: size + footerBytes, History: HistoryOf(g.Merged().Tags(), m.now)}, merged)
}

func (m *model) small() (count int) {
	for _, f := range m.files {
		if Small(f.SizeBytes, f.Level, target) {
			count++
		}
	}
	return count
}

// expect lets the table go idle, and holds its whole life against the bounds.
func (m *model) expect(rewritesMax, peakMax, leftMax int) {
	m.Helper()
	m.pass(2 * quietMost)
	m.Logf("at most %d rewrites, %.1f on average; at most %d small files, and %d of %d at the end",
		m.rewrites, float64(m.rewrittenBytes)/float64(m.writtenBytes), m.peak, m.small(), len(m.files))
	if m.rewrites > rewritesMax || m.peak > peakMax || m.small() > leftMax || !m.next.IsZero() {
		m.Errorf("want at most %d rewrites, %d small files, and %d at the end; next plan at %v", rewritesMax, peakMax, leftMax, m.next)
	}
}

func TestSteadyCommitsAreRewrittenAFewTimes(t *testing.T) {
	for _, c := range []struct {
		rowBytes                   int64
		gap                        time.Duration
		commits, rewrites, leftMax int
	}{
		{200, time.Second, 700_000, 5, 8}, // until the trickle has filled a file
		{20 << 10, time.Second, 50_000, 3, 2},
		{1 << 20, time.Second, 5000, 2, 2},
		{10 << 20, time.Second, 2000, 1, 1},
		{50e6, time.Second, 1000, 0, 0},
		{200, 11 * time.Minute, 48_000, 4, 8}, // a year
		{1 << 10, 7 * 24 * time.Hour, 520, 5, 16},
	} {
		t.Run(fmt.Sprint(c.rowBytes, " bytes every ", c.gap), func(t *testing.T) {
			m := newModel(t)
			for range c.commits {
				m.commit(c.rowBytes, "")
				m.pass(c.gap)
			}
			m.expect(c.rewrites, 99, c.leftMax)
		})
	}
}

func TestHourlyPartitionsWithLateRowsEndUpTidy(t *testing.T) {
	for _, rowBytes := range []int64{200, 10 << 10} {
		m := newModel(t)
		const hours = 24
		for second := range hours * 3600 {
			partitions := []string{fmt.Sprint(second / 3600)}
			if late := (second - int(m.rng.ExpFloat64()*2*3600)) / 3600; m.rng.IntN(20) == 0 && late >= 0 && late < second/3600 {
				partitions = append(partitions, fmt.Sprint(late))
			}
			m.commit(rowBytes, partitions...)
			m.pass(time.Second)
		}
		m.expect(4, 450, 2*hours)
	}
}

func TestThousandsOfPartitions(t *testing.T) {
	m := newModel(t)
	const count = 2000
	for range 600 {
		var partitions []string
		for _, p := range m.rng.Perm(count)[:count/4] {
			partitions = append(partitions, fmt.Sprint(p))
		}
		m.commit(500, partitions...)
		m.pass(time.Second)
	}
	m.expect(3, 20*count, count)
}

func TestABacklogIsMergedOnce(t *testing.T) {
	m := newModel(t)
	for i := range 10_000 {
		m.put(File{SizeBytes: 100 << 10, History: HistoryOf(nil, m.now)}, content{i, i, 0})
		m.now, m.writtenBytes = m.now.Add(time.Second), m.writtenBytes+100<<10
	}
	m.expect(1, 10_000, 0)
}

func TestRecordsExpireOnlyWithTheNewestOfTheirFile(t *testing.T) {
	at := func(hour int) time.Time { return time.Unix(int64(hour)*3600, 0) }
	files := []File{{Index: 1, History: History{1, at(1), at(2)}}, {Index: 2, History: History{1, at(2), at(9)}}, {Index: 3, History: HistoryOf(nil, at(0))}}
	if expired, next := Expired(files, 4*time.Hour, at(12)); len(expired) != 1 || expired[0].Index != 1 || !next.Equal(at(13)) {
		t.Errorf("expired: %v, and the next at %v", expired, next)
	}
}

func FuzzHistory(f *testing.F) {
	f.Add("2 1700000000000 1700000000001")
	f.Fuzz(func(t *testing.T, text string) {
		h := HistoryOf(map[string]string{mergedTag: text}, time.UnixMilli(5))
		if again := HistoryOf(h.Tags(), time.UnixMilli(5)); again != h || h.Level < 0 || h.Level > levelMax {
			t.Errorf("%q is %v, and then %v", text, h, again)
		}
	})
}
