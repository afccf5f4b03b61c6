package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// BenchmarkTail compares the rate of ingest with no tail, one that reads and one that
// has stalled. They take turns, each on a topic of its own, and the medians count.
func BenchmarkTail(b *testing.B) {
	const rounds, producers, batches, batchRecords = 5, 4, 100, 500
	const records = producers * batches * batchRecords
	s := serve(b, b.TempDir(), "--retention-bytes=256MiB", "--commit-interval=100ms")
	var load [producers]batch
	for i := range load {
		load[i] = events(batchRecords)
	}
	rates := map[string][]float64{}
	for round := range rounds {
		for _, kind := range []string{"none", "reading", "stalled"} {
			topic := fmt.Sprint(kind, round)
			s.produce(topic, firstRecord)
			ctx, cancel := context.WithCancel(patient(b))
			var reader, writers sync.WaitGroup
			began := time.Now()
			if kind != "none" {
				request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/v1/tables/%s/tail?from=1&until=%d", s.http, topic, records+1), nil)
				must(b, err)
				response, err := http.DefaultClient.Do(request)
				must(b, err)
				if kind == "reading" {
					reader.Go(func() {
						if read, _ := io.Copy(io.Discard, response.Body); read < producers*batches*int64(len(load[0].records)) {
							b.Errorf("the tail ended after %d bytes", read)
						}
						rates["tailed"] = append(rates["tailed"], records/time.Since(began).Seconds())
					})
				}
			}
			for _, sent := range load {
				w, err := dial(s.kafka)
				must(b, err)
				writers.Go(func() {
					defer func() { _ = w.Close() }()
					for range batches {
						if answer, err := w.produce(topic, sent); err != nil || answer.ErrorCode != 0 {
							b.Errorf("got error %d, %v", answer.ErrorCode, err)
							return
						}
					}
				})
			}
			writers.Wait()
			rate := records / time.Since(began).Seconds()
			reader.Wait()
			cancel()
			rates[kind] = append(rates[kind], rate)
			s.awaitRows(topic, records+1)
		}
	}
	median := func(kind string) float64 { return slices.Sorted(slices.Values(rates[kind]))[rounds/2] }
	b.Log("records/s:", rates)
	b.ReportMetric(median("none"), "records/s")
	b.ReportMetric(median("tailed"), "tailed-records/s")
	b.ReportMetric(median("reading")/median("none"), "reading/none")
	b.ReportMetric(median("stalled")/median("none"), "stalled/none")
}
