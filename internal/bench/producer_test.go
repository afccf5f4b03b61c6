package bench

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func accept(int) *kerr.Error { return nil }

// cycleOf returns a whole cycle of so few small rows.
func cycleOf(t *testing.T, count int) *Rows {
	w := Small
	w.cycleRows = count
	return mustGenerate(t, Data{Workload: w}, 0)
}

func mustConnect(t *testing.T, address string, l Load) *Producer {
	t.Helper()
	p, err := Connect(t.Context(), address, l)
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

// wantFirstRows checks that the records are the first so many rows of a run, each once.
func wantFirstRows(t *testing.T, rows *Rows, sent Sent, records []*kgo.Record) {
	t.Helper()
	var got, want []string
	var sizeBytes int64
	for i, r := range records {
		got, want = append(got, string(r.Value)), append(want, string(rows.values[i%len(rows.values)]))
		sizeBytes += int64(len(r.Value))
	}
	slices.Sort(got)
	slices.Sort(want)
	if len(got) != sent.Rows || sizeBytes != sent.ValueBytes || !slices.Equal(got, want) {
		t.Fatalf("the %d rows of %d bytes that arrived are not the first %d, of %d bytes", len(got), sizeBytes, sent.Rows, sent.ValueBytes)
	}
}

func TestEveryRowIsSentOnce(t *testing.T) {
	// The runs share the rows, and so the batches that earlier ones have left.
	rows := cycleOf(t, 60)
	rapid.Check(t, func(r *rapid.T) {
		l := Load{
			Rows: rows, Count: rapid.IntRange(1, 200).Draw(r, "rows"),
			Connections: rapid.IntRange(1, 4).Draw(r, "connections"), Partitions: rapid.IntRange(1, 3).Draw(r, "partitions"),
			BatchBytes:    rapid.SampledFrom([]int{1, 600, 1750, 0}).Draw(r, "batch"),
			RowsPerSecond: rapid.SampledFrom([]int{0, 1e6}).Draw(r, "rate"),
			Compression:   rapid.SampledFrom([]string{"none", "gzip", "snappy", "lz4", "zstd"}).Draw(r, "codec"),
		}
		b := startBroker(t, accept)
		p := mustConnect(t, b.address, l)
		defer p.Close()
		sent, err := p.Send(t.Context())
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if err != nil || sent.Rows != l.Count || len(sent.Samples) != l.Count || sent.Requests != b.requests || sent.WireBytes != b.wireBytes {
			r.Fatalf("sent %+v, %v; the broker had %d requests of %d bytes", sent, err, b.requests, b.wireBytes)
		}
		var all []*kgo.Record
		for partition, end := range sent.EndOffsets {
			records := b.partitions[int32(partition)]
			if all = append(all, records...); int(end) != len(records) {
				r.Fatalf("partition %d ends at %d, not %d", partition, len(records), end)
			}
		}
		if compressed := all[0].Attrs.CompressionType() != 0; compressed != (l.Compression != "none") {
			r.Fatalf("the codec is %d", all[0].Attrs.CompressionType())
		}
		wantFirstRows(t, rows, sent, all)
	})
}

func TestPartOfACycleIsNotSentAgain(t *testing.T) {
	_, err := Connect(t.Context(), startBroker(t, accept).address, Load{Rows: mustGenerate(t, Data{Workload: Small}, 5), Count: 6, Connections: 1})
	wantError(t, err, "only 5 rows were made")
}

func TestPacedRowsAreTimedFromWhenTheyWereDue(t *testing.T) {
	const ms = time.Millisecond
	// Each connection gets a row every 2 ms, and the second is half a batch behind.
	l := Load{Rows: cycleOf(t, 100), Count: 8, RowsPerSecond: 1000, Linger: 8 * ms, Connections: 2}
	sent, err := mustConnect(t, startBroker(t, accept).address, l).Send(t.Context())
	check(t, err)
	var due []time.Duration
	for i, s := range sent.Samples {
		due = append(due, s.Due.Sub(sent.Start).Round(time.Microsecond))
		if last := sent.Samples[i/4*4+3]; s.Acknowledged.Before(last.Due) {
			t.Errorf("row %d was acknowledged before the last of its batch was due", i)
		}
	}
	if want := []time.Duration{0, 2 * ms, 4 * ms, 6 * ms, 4 * ms, 6 * ms, 8 * ms, 10 * ms}; !slices.Equal(due, want) || sent.Requests != 2 {
		t.Errorf("%d requests with rows due at %v", sent.Requests, due)
	}
}

func TestRefusedBatchesAreSentAgainInOrder(t *testing.T) {
	for _, rate := range []int{0, 5000} {
		b := startBroker(t, func(request int) *kerr.Error {
			if request == 1 || request == 12 {
				return kerr.NotEnoughReplicas
			}
			return nil
		})
		rows := cycleOf(t, 20)
		sent, err := mustConnect(t, b.address, Load{Rows: rows, Count: 20, RowsPerSecond: rate, BatchBytes: 1, Connections: 1}).Send(t.Context())
		check(t, err)
		b.mutex.Lock()
		if sent.Retries < 2 || sent.Requests != 20+sent.Retries {
			t.Errorf("%d requests, %d retries", sent.Requests, sent.Retries)
		}
		if !slices.EqualFunc(b.partitions[0], rows.values, func(r *kgo.Record, v []byte) bool { return string(r.Value) == string(v) }) {
			t.Errorf("at rate %d the rows arrived out of order", rate)
		}
		b.mutex.Unlock()
	}
}

func TestSendFails(t *testing.T) {
	l := Load{Rows: cycleOf(t, 20), Count: 20, BatchBytes: 1, Connections: 2}
	for refusal, want := range map[*kerr.Error]string{
		kerr.MessageTooLarge:          "not acknowledged: MESSAGE_TOO_LARGE",
		kerr.OutOfOrderSequenceNumber: "not acknowledged: OUT_OF_ORDER_SEQUENCE_NUMBER",
		kerr.NotEnoughReplicas:        "refused for 500ms: NOT_ENOUGH_REPLICAS",
	} {
		p := mustConnect(t, startBroker(t, func(int) *kerr.Error { return refusal }).address, l)
		p.maxStall = 500 * time.Millisecond
		_, err := p.Send(t.Context())
		wantError(t, err, want)
	}

	silent := startBroker(t, func(int) *kerr.Error {
		<-t.Context().Done()
		return nil
	})
	stalled, interrupted := mustConnect(t, silent.address, l), mustConnect(t, silent.address, l)
	stalled.maxStall = 20 * time.Millisecond
	_, err := stalled.Send(t.Context())
	wantError(t, err, "no answer for 20ms")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := interrupted.Send(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestSamplesMeetEveryPlaceInABatch(t *testing.T) {
	const batchRows = 6
	if step := sampleStep(Load{}, &schedule{batches: batches{batchRows: batchRows}, rows: 2 * maxSamples}); step != 5 {
		t.Errorf("the step is %d", step)
	}
	p := mustConnect(t, startBroker(t, accept).address, Load{Rows: cycleOf(t, 60), Count: 30, RowsPerSecond: 6000, Linger: time.Millisecond, Connections: 1})
	p.sampleEvery = 7
	sent, err := p.Send(t.Context())
	check(t, err)
	var offsets []int64
	for _, s := range sent.Samples {
		offsets = append(offsets, s.Offset)
	}
	if sent.BatchRows != batchRows || !slices.Equal(offsets, []int64{0, 7, 14, 21, 28}) {
		t.Errorf("batches of %d rows gave samples at %v", sent.BatchRows, offsets)
	}
}
