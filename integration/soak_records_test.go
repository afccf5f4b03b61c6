//go:build interop && linux

package integration

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakeward/internal/readers"
)

// soakTally holds what the tables have of one producer to what it was told.
type soakTally struct {
	*soakProducer
	// copies counts each acknowledged record's rows.
	copies []int32
	// highest is the highest record so far in each table.
	highest           map[string]int64
	rescued, rejected int
	faults            map[string][]int64
}

func (y *soakTally) fault(kind string, n int64) { y.faults[kind] = append(y.faults[kind], n) }

// add takes a table's rows in their order. State is what testdata/soak_rows.py says of the row.
func (y *soakTally) add(table string, n int64, state string) {
	if n < 0 || n >= int64(len(y.copies)) {
		y.fault("never sent", n)
		return
	}
	want := "whole"
	if r := (soakRecord{N: n}); r.broken() {
		want = "rejected"
		y.rejected++
	} else if r.rescued() {
		want = "rescued"
		y.rescued++
	}
	if state != want || table != y.tableOf(n) {
		y.fault("changed or misplaced", n)
	}
	y.copies[n]++
	// A repeat may come late, but a first copy follows those of all earlier records.
	if y.copies[n] == 1 && state != "rejected" {
		if n < y.highest[table] {
			y.fault("out of order", n)
		}
		y.highest[table] = max(n, y.highest[table])
	}
}

func (y *soakTally) judge() {
	repeats := 0
	for n, copies := range y.copies {
		repeats += max(0, int(copies)-1)
		if copies == 0 {
			y.fault("lost", int64(n))
		} else if copies > 1 && y.once {
			y.fault("repeated", int64(n))
		}
	}
	promise := map[bool]string{true: "exactly once", false: "at least once"}[y.once]
	var faults strings.Builder
	for kind, records := range y.faults {
		fmt.Fprintf(&faults, "; %d %s, first %v", len(records), kind, records[:min(5, len(records))])
	}
	y.verdict(len(y.faults) == 0 && len(y.copies) > 0, "%s\t%s, in order\t%d acknowledged, %d rescued, %d rejected, %d repeats%s",
		y.name, promise, len(y.copies), y.rescued, y.rejected, repeats, &faults)
}

// judgeRecords looks for every acknowledged record with delta-rs.
func (k *soak) judgeRecords() {
	began, tallies := time.Now(), map[string]*soakTally{}
	for _, p := range k.producers {
		tallies[p.name] = &soakTally{soakProducer: p, copies: make([]int32, p.records.Load()), highest: map[string]int64{}, faults: map[string][]int64{}}
	}
	table, rows, strangers := "", 0, map[string]int{}
	for line := range strings.Lines(string(readers.Run(k.t, "testdata/soak_rows.py", append([]string{k.table("")}, soakTables...)...))) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		if len(cells) == 1 {
			table = cells[0]
			continue
		}
		rows++
		if n, err := strconv.ParseInt(cells[1], 10, 64); err == nil && tallies[cells[0]] != nil {
			tallies[cells[0]].add(table, n, cells[2])
		} else {
			strangers[cells[0]]++
		}
	}
	for _, p := range k.producers {
		tallies[p.name].judge()
	}
	k.verdict(len(strangers) == 0, "all tables\tnothing else\t%d rows, read in %.0f s; %d of aborted transactions; others' rows: %v",
		rows, time.Since(began).Seconds(), strangers[soakAborted], strangers)
}
