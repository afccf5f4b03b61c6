package sender

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"lakeward/internal/caller"
)

const (
	// clientName is _meta.client in the tables.
	clientName     = "lakeward-send"
	requestTimeout = 2 * time.Minute
	// refusedShownMax bounds the bad records that a message names.
	refusedShownMax = 10
)

// server is the route of one table.
type server struct {
	client     *http.Client
	url        string
	compressor *zstd.Encoder
	// moment is that of a pool's last answer.
	moment string
}

func newServer(client *http.Client, address, topic string) (*server, error) {
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(batchBytes))
	return &server{client: client, url: address + "/v1/tables/" + url.PathEscape(topic), compressor: compressor}, err
}

// failure is a request that was not acknowledged.
type failure struct {
	error
	// passing says that the same request may yet succeed, and unsure that this one may have.
	passing, unsure bool
	// reached says that something took the connection.
	reached bool
	wait    time.Duration
}

// post makes one attempt. The body is the batch's, compressed.
func (s *server) post(ctx context.Context, key string, body []byte, b batch) *failure {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return &failure{error: err}
	}
	request.Header = http.Header{
		"User-Agent": {clientName}, "Content-Type": {"application/x-ndjson"}, "Content-Encoding": {"zstd"}, "Idempotency-Key": {key},
	}
	if s.moment != "" {
		request.Header.Set("Lakeward-After", s.moment)
	}
	// With this, net/http would repeat a request unseen, and a refusal of the second would hide that the first went out.
	request.GetBody = nil
	data, failed := caller.Call(s.client, request, http.StatusOK)
	if failed == nil {
		var answer struct {
			Records int
			Moment  string
		}
		if json.Unmarshal(data, &answer) == nil && answer.Records == len(b.origins) {
			s.moment = answer.Moment
			return nil
		}
		failed = caller.Foreign(request, http.StatusOK)
	}
	f := &failure{error: failed, passing: failed.Passing, wait: failed.Wait, reached: connected.Load()}
	f.unsure = f.reached && (failed.Status < http.StatusMultipleChoices || failed.Status >= http.StatusInternalServerError && failed.Code != "unavailable")
	if failed.Ours {
		f.error = fmt.Errorf("%w%s", failed, refusedRecords(failed.Body, b))
	}
	return f
}

// refusedRecords names the bad records of a refusal by their places in the files.
func refusedRecords(refusal []byte, b batch) (text string) {
	var refused struct {
		Records []struct {
			Index  int
			Reason string
		}
	}
	_ = json.Unmarshal(refusal, &refused) // most refusals have no list
	for _, r := range refused.Records[:min(len(refused.Records), refusedShownMax)] {
		if r.Index >= 0 && r.Index < len(b.origins) {
			from := b.origins[r.Index]
			text += fmt.Sprintf("\n%s: %s", from.file.Place(from.place), r.Reason)
		}
	}
	return text
}
