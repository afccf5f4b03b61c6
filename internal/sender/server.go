package sender

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// clientName is _meta.client in the tables.
	clientName     = "lakeward-send"
	requestTimeout = 2 * time.Minute
	answerBytesMax = 1 << 20
	// refusedShownMax bounds the bad records that a message names.
	refusedShownMax = 10
	checkServer     = "check that --server is the HTTP port of a Lakeward server of this version"
)

// server is the route of one table.
type server struct {
	client     *http.Client
	url        string
	compressor *zstd.Encoder
}

func newServer(client *http.Client, address, topic string) (*server, error) {
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(batchBytes))
	return &server{client, address + "/v1/tables/" + url.PathEscape(topic), compressor}, err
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

type answer struct {
	Error, Code string
	// Records is a count, or in a refusal a list.
	Records json.RawMessage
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
	// With this, net/http would repeat a request unseen, and a refusal of the second would hide that the first went out.
	request.GetBody = nil
	var data []byte
	response, err := s.client.Do(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		data, err = io.ReadAll(io.LimitReader(response.Body, answerBytesMax))
	}
	if err != nil {
		return unanswered(request.URL.Host, err, connected.Load())
	}
	var a answer
	ours := json.Unmarshal(data, &a) == nil
	if response.StatusCode == http.StatusOK && ours && string(a.Records) == strconv.Itoa(len(b.origins)) {
		return nil
	}
	code := response.StatusCode
	f := &failure{reached: true, passing: code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError}
	f.unsure = code < http.StatusMultipleChoices || code >= http.StatusInternalServerError && a.Code != "unavailable"
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		f.wait = time.Duration(seconds) * time.Second
	}
	switch {
	case bytes.Contains(data, []byte("HTTP request to an HTTPS server")):
		f.error = fmt.Errorf("%s has TLS; start --server with https://", request.URL.Host)
	case !ours || a.Error == "":
		f.error = fmt.Errorf("%s answered %s; %s", request.URL.Host, response.Status, checkServer)
	case code == http.StatusUnauthorized:
		f.error = fmt.Errorf("%s; see --server-user, --server-token-file and --server-cert", a.Error)
	default:
		f.error = errors.New(a.Error + refusedRecords(a, b))
	}
	return f
}

func unanswered(host string, err error, connected bool) *failure {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &failure{error: fmt.Errorf("%s: %w; name its authority with --server-ca, and call it by a name in its certificate", host, err)}
	}
	return &failure{
		error:   fmt.Errorf("no answer from %s: %w; start 'lakeward serve', or name its HTTP port with --server", host, err),
		passing: true, unsure: connected, reached: connected,
	}
}

// refusedRecords names the bad records of a refusal by their places in the files.
func refusedRecords(a answer, b batch) (text string) {
	var refused []struct {
		Index  int
		Reason string
	}
	_ = json.Unmarshal(a.Records, &refused) // most refusals have no list
	for _, r := range refused[:min(len(refused), refusedShownMax)] {
		if r.Index >= 0 && r.Index < len(b.origins) {
			from := b.origins[r.Index]
			text += fmt.Sprintf("\n%s: %s", from.file.Place(from.place), r.Reason)
		}
	}
	return text
}
