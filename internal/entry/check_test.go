package entry

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// agreeWithNext has the check and the Reader judge the same records.
func agreeWithNext(t *testing.T, records []byte, count int) (passed bool) {
	t.Helper()
	batch := append(make([]byte, batchHeaderBytes), records...)
	seal(batch, Uncompressed, count, 0, 0)
	var r Reader
	_, got := r.CheckRecords(slices.Clip(batch), len(records))
	if err := r.Reset(Entry{Header{InflatedBytes: len(records)}, batch}); err != nil {
		t.Fatal(err)
	}
	var record Record
	for r.Next(&record) { // Only its error matters.
	}
	if fmt.Sprint(got) != fmt.Sprint(r.Err()) {
		t.Fatalf("%d records in %x: the check says %v, and the reader %v", count, records, got, r.Err())
	}
	return got == nil
}

func variedRecords(random *rand.Rand, count int) []byte {
	field := func() []byte {
		return [][]byte{nil, {}, {0}, {1, 2}, make([]byte, 70), bytes.Repeat([]byte{0x80}, 9)}[random.IntN(6)]
	}
	records := make([]plainRecord, count)
	for i := range records {
		records[i] = plainRecord{Time: random.Int64() >> random.IntN(64) >> random.IntN(64), Key: field(), Value: field()}
		for range random.IntN(3) {
			records[i].Headers = append(records[i].Headers, RecordHeader{string(field()), field()})
		}
	}
	records[0].Time = 0
	return encode(records, func(*kmsg.RecordBatch) {})[batchHeaderBytes:]
}

func TestCheckAgreesWithTheReaderOnDamagedRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		const count = 4
		records := variedRecords(random, count)
		if !agreeWithNext(t, records, count) || agreeWithNext(t, records, count-1) || agreeWithNext(t, records, count+1) {
			t.Fatalf("%x does not pass with its own count alone", records)
		}
		for i, good := range records {
			agreeWithNext(t, records[:i], count)
			for _, records[i] = range []byte{0, 1, 2, good + 1, good + 2, good - 2, good ^ 0x80, 0xff} {
				agreeWithNext(t, records, count)
			}
			records[i] = good
		}
	}
}

func TestCheckPassesLengthsOfEverySize(t *testing.T) {
	var records []plainRecord
	for _, size := range []int{57, 63, 64, 8<<10 - 9, 8<<10 - 1, 8 << 10, 1<<20 - 12, 1 << 20, 20, 20} {
		records = append(records, plainRecord{Value: make([]byte, size)})
	}
	data := encode(records, func(*kmsg.RecordBatch) {})[batchHeaderBytes:]
	if count, _ := skipUsualRecords(data, len(records)); count != 7 || !agreeWithNext(t, data, len(records)) {
		t.Errorf("%d records were usual, want all 7 below 1 MiB and no error", count)
	}
}

func FuzzFraming(f *testing.F) {
	f.Add(variedRecords(rand.New(rand.NewPCG(5, 6)), 5), uint8(5))
	f.Fuzz(func(t *testing.T, records []byte, count uint8) { agreeWithNext(t, records, int(count)) })
}

// events returns JSON records of about 250 bytes that compress as real ones do.
func events(sizeBytes int) (records []plainRecord) {
	random := rand.New(rand.NewPCG(7, 8))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	for i := 0; sizeBytes > 0; i++ {
		value := fmt.Appendf(nil, `{"id":"%016x","time":"2026-03-01T10:%02d:%02d.%03dZ","kind":%q,"user":{"id":%d,"country":%q,"plan":%q},"page":"/items/%d/%s","amount":%.2f,"agent":%q,"retried":%t}`,
			random.Uint64(), i/3600%60, i/60%60, random.IntN(1000), pick("view", "click", "purchase", "search"), random.IntN(1e6), pick("DE", "US", "JP", "BR", "IN"),
			pick("free", "team", "enterprise"), random.IntN(1e4), pick("reviews", "details", "compare"), random.ExpFloat64()*40,
			pick("Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4)", "okhttp/4.12.0"), random.IntN(9) == 0)
		records, sizeBytes = append(records, plainRecord{Time: int64(i / 50), Value: value}), sizeBytes-len(value)
	}
	return records
}

// BenchmarkCheck is all that the broker does with a batch's bytes before it appends them.
func BenchmarkCheck(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(compressors)) {
		for _, size := range []int{16 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				// Several batches, or the processor learns the branches of one.
				var batches [][]byte
				all := events(max(size, 1<<20))
				for records := range slices.Chunk(all, len(all)/max(1<<20/size, 1)+1) {
					batches = append(batches, compressed(name, records))
				}
				var r Reader
				for b.Loop() {
					total := 0
					for _, batch := range batches {
						inflatedBytes, err := check(&r, batch, 4<<20)
						if total += inflatedBytes; err != nil {
							b.Fatal(err)
						}
					}
					b.SetBytes(int64(total))
				}
			})
		}
	}
}

// BenchmarkFraming compares the walk with reading the records.
func BenchmarkFraming(b *testing.B) {
	batch := compressed("none", events(1<<20))
	e := Entry{Header{InflatedBytes: len(batch) - batchHeaderBytes}, batch}
	var r Reader
	for name, walk := range map[string]func() error{
		"check": func() error { _, err := r.CheckRecords(batch, len(batch)); return err },
		"read": func() error {
			_ = r.Reset(e) // Err repeats it.
			var record Record
			for r.Next(&record) { // Only its error matters.
			}
			return r.Err()
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(batch)))
			for b.Loop() {
				if err := walk(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
