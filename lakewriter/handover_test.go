package lakewriter

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"lakeward/internal/entry"
	"lakeward/wal"
)

// Rows are the same whether their batch is handed over or inflated again.
func TestHandedOverBatchesAreFetched(t *testing.T) {
	r := newRig(t).start()
	handover := new(entry.Handover)
	handover.SetRoom(1 << 20)
	r.writer.options.Handover = handover
	header := entry.Header{Stream: uuid.New()}
	for i, id := range []string{"1", "2", "3", "4"} {
		var batch entry.Builder
		batch.Add(-1, nil, []byte(`{"id":`+id+`,"text":"`+strings.Repeat("a", 500)+`"}`))
		compressed := batch.Compressed()
		size, ticket, err := handover.Check(new(entry.Reader), compressed, 1<<20)
		r.must(err)
		if header.InflatedBytes = size; i == 2 {
			handover.Discard(ticket)
		}
		r.must(r.log.Append(func(tx *wal.Tx) {
			handover.Assign(ticket, header.Stream, "a", tx.Add("a", 1, header.Append(nil), compressed))
		}).Wait(t.Context()))
		r.land("a")
	}
	r.expect("a", "id", "1 2 3 4")
	if held := handover.HeldBytes(); held != 0 {
		t.Errorf("%d bytes were never fetched", held)
	}
}
