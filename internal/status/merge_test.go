package status

import (
	"reflect"
	"testing"
	"time"

	"lakeward/internal/repair"
)

func TestMergeShowsEachTableOnce(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	notice := func(values int64) []repair.Notice {
		return []repair.Notice{{Column: "v", Wants: "string", Values: values}}
	}
	got := Merge(map[int][]Table{
		0: {{Name: "t", State: "retrying", Reason: "slow", Version: 9, PendingRecords: 1, PendingBytes: 10, RejectedRecords: 1, PendingAgeSeconds: 7, LastCommit: late, Watermark: early, Rescuing: notice(1)}},
		2: {{Name: "t", State: "parked", Reason: "dropped", Version: 7, PendingRecords: 2, PendingBytes: 20, RejectedRecords: 2, RejectedReason: "torn", PendingAgeSeconds: 2, LastCommit: early, Watermark: late, Rescuing: notice(2)}},
		5: {{Name: "t", State: "ok", Version: -1, CatalogEntry: "c"}, {Name: "unwritten", State: "ok", Version: -1}, {Name: "a", State: "paused", Reason: "resume", Version: -1}},
	}, []int{3})
	want := []Table{{Name: "a", State: "paused", Reason: "resume", Version: -1, SilentLanes: []int{3}}, {
		Name: "t", State: "parked", Reason: "lane 2: dropped", Version: 9, PendingRecords: 3, PendingBytes: 30, RejectedRecords: 3, RejectedReason: "torn", PendingAgeSeconds: 7,
		LastCommit: late, Watermark: late, Rescuing: notice(3), CatalogEntry: "c", SilentLanes: []int{3},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
