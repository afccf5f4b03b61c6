package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"lakeward/internal/repair"
)

// states are in the order in which one lane's stands for a whole table.
var states = []string{"ok", "retrying", "parked", "paused"}

// Merge describes a cluster's tables by name, given what each lane says and which have not answered.
func Merge(byLane map[int][]Table, silent []int) []Table {
	merged := map[string]*Table{}
	for _, lane := range slices.Sorted(maps.Keys(byLane)) {
		for _, t := range byLane[lane] {
			if t.Reason != "" && t.State != "paused" {
				t.Reason = fmt.Sprintf("lane %d: %s", lane, t.Reason)
			}
			if merged[t.Name] == nil {
				merged[t.Name] = &Table{Name: t.Name, Location: t.Location, State: t.State, Reason: t.Reason, Version: -1, SilentLanes: silent}
			}
			merged[t.Name].add(t)
		}
	}
	var tables []Table
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		// The node that leads a topic knows its table before any record has come.
		if t := merged[name]; t.Version >= 0 || t.PendingBytes > 0 || t.State != "ok" {
			tables = append(tables, *t)
		}
	}
	return tables
}

func (t *Table) add(lane Table) {
	if slices.Index(states, lane.State) > slices.Index(states, t.State) {
		t.State, t.Reason = lane.State, lane.Reason
	}
	t.Version = max(t.Version, lane.Version)
	t.PendingRecords += lane.PendingRecords
	t.PendingBytes += lane.PendingBytes
	t.PendingAgeSeconds = max(t.PendingAgeSeconds, lane.PendingAgeSeconds)
	t.RejectedRecords, t.RejectedReason = t.RejectedRecords+lane.RejectedRecords, cmp.Or(t.RejectedReason, lane.RejectedReason)
	if lane.LastCommit.After(t.LastCommit) {
		t.LastCommit = lane.LastCommit
	}
	if lane.Watermark.After(t.Watermark) {
		t.Watermark = lane.Watermark
	}
	t.WatermarkHeldBy, t.WatermarkNotice = cmp.Or(t.WatermarkHeldBy, lane.WatermarkHeldBy), cmp.Or(t.WatermarkNotice, lane.WatermarkNotice)
	t.CatalogEntry, t.CatalogTrouble = cmp.Or(t.CatalogEntry, lane.CatalogEntry), cmp.Or(t.CatalogTrouble, lane.CatalogTrouble)
	for _, n := range lane.Rescuing {
		if i := slices.IndexFunc(t.Rescuing, func(known repair.Notice) bool { return known.Column == n.Column && known.Wants == n.Wants }); i >= 0 {
			t.Rescuing[i].Values += n.Values
		} else {
			t.Rescuing = append(t.Rescuing, n)
		}
	}
}
