package lakewriter

import (
	"strings"
	"testing"
	"time"
)

func TestPendingAgeIsThatOfTheOldestUncommittedRecord(t *testing.T) {
	r := newRig(t).start()
	r.land("t", `{"n":1}`)
	r.must(r.writer.Pause(t.Context(), "t"))
	before := time.Now().Add(-time.Microsecond)
	r.send("t", `{"n":2,"bulk":"`+strings.Repeat("x", 20_000)+`"}`)
	after := time.Now()
	r.await("t", "aged", func(s TableStatus) bool { return s.PendingAge > 20*time.Millisecond })
	r.send("t", `{"n":3}`)
	r.kill()
	r.start()
	least := time.Since(after)
	if age := r.writer.Tables()[0].PendingAge; age < least || age > time.Since(before) {
		t.Errorf("the age is %v, and the record was sent %v ago", age, least)
	}
	r.must(r.writer.Resume(t.Context(), "t"))
	r.land("t")
	if age := r.writer.Tables()[0].PendingAge; age != 0 {
		t.Errorf("with nothing pending the age is %v", age)
	}
}
