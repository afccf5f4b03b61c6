package lakewriter

import (
	"errors"
	"testing"
	"time"

	"lakeward/internal/delta"
)

func TestWhenAnEntryIsCheckedAgain(t *testing.T) {
	schema := func(name string) *delta.Type {
		return &delta.Type{Kind: delta.Struct, Fields: []delta.Field{field(name, delta.Long)}}
	}
	for _, c := range []struct {
		since     time.Duration
		failures  int
		column    string
		committed bool
		want      bool
	}{
		{since: time.Minute, column: "a", committed: true},
		{since: time.Minute, column: "b", committed: true, want: true},
		{since: time.Hour, column: "a"},
		{since: time.Hour, column: "a", committed: true, want: true},
		{since: time.Minute, failures: 6, column: "a", want: true},
		{since: time.Minute, failures: 9, column: "b", committed: true},
		{since: 5 * time.Minute, failures: 1000, column: "a", want: true},
	} {
		state := entryState{schema: schema("a"), checked: time.Now().Add(-c.since), failures: c.failures}
		if c.failures > 0 {
			state.trouble = errors.New("down")
		}
		s := sighting{schema: schema(c.column)}
		if c.committed {
			s.lastCommit = time.Now()
		}
		if state.due(s) != c.want {
			t.Errorf("%+v: got %v", c, !c.want)
		}
	}
}
