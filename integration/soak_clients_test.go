//go:build interop && linux

package integration

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// All clients act on one beat, which limits the load, and lets a kill meet many requests.
	soakBeat = 250 * time.Millisecond
	// soakBurst is about how long the requests of a beat take.
	soakBurst = 8 * time.Millisecond
	// A client closes its connections once in about this many beats, and as often has them cut under a request.
	soakChurn = 30
	soakRetry = 25 * time.Millisecond
)

func untilSoakBeat() time.Duration { return time.Until(time.Now().Truncate(soakBeat).Add(soakBeat)) }

// soakClient is a producer or a reader. One goroutine runs it.
type soakClient struct {
	*soak
	name   string
	random *rand.Rand
	// records counts those that were acknowledged to it, or that it has read.
	records   atomic.Int64
	lastError error

	mu          sync.Mutex
	open        []net.Conn
	connections int
}

func (k *soak) newClient(name string) *soakClient {
	c := &soakClient{soak: k, name: name, random: rand.New(rand.NewPCG(k.seed, uint64(1+len(k.clients))))}
	k.clients = append(k.clients, c)
	return c
}

func (c *soakClient) active() bool { return c.t.Context().Err() == nil && !c.t.Failed() }

// fail is for what no kill or lost connection explains.
func (c *soakClient) fail(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if c.active() {
		c.t.Errorf("%s, after %s: %v", c.name, time.Since(c.began).Round(time.Millisecond), err)
	}
	return err
}

// repeat runs one session after another. A session's context closes what it has opened.
func (c *soakClient) repeat(session func(context.Context) error, done func() bool) {
	c.running.Go(func() {
		for c.active() && !done() {
			ctx, cancel := context.WithCancel(c.t.Context())
			err := session(ctx)
			cancel()
			c.cut()
			if err != nil && c.active() {
				c.lastError = err
				time.Sleep(soakRetry)
			}
		}
	})
}

// dial waits for the next life, since franz-go gives a commit up if a connection is refused.
func (c *soakClient) dial(ctx context.Context, network, address string) (net.Conn, error) {
	for ; ; time.Sleep(soakRetry) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			c.mu.Lock()
			c.open, c.connections = append(c.open, conn), c.connections+1
			c.mu.Unlock()
		}
		if err == nil || ctx.Err() != nil || !c.active() {
			return conn, err
		}
	}
}

// cut closes the client's connections behind its back.
func (c *soakClient) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.open = nil
}

func (c *soakClient) kafkaClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options,
		kgo.SeedBrokers(c.doors.kafka), kgo.Dialer(c.dial), kgo.ClientID(c.name), kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return soakRetry }), kgo.MetadataMinAge(soakRetry),
		kgo.RequestRetries(1<<30), kgo.RetryTimeout(patience), kgo.UnknownTopicRetries(-1),
	)...)
}

// request returns the body of a 200, for the caller to close. Header is names and values in turn.
func (c *soakClient) request(ctx context.Context, via *http.Transport, method, route, body string, header ...string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.doors.http+route, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := via.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	text, _ := io.ReadAll(response.Body)
	_ = response.Body.Close()
	err = fmt.Errorf("%s %s: %s: %s", method, route, response.Status, text)
	// A reader that is slow, or early, finds its records expired or its table not there yet.
	missed := method == http.MethodGet && strings.HasSuffix(route, "/tail") && slices.Contains([]int{http.StatusGone, http.StatusNotFound}, response.StatusCode)
	if missed {
		return nil, fmt.Errorf("%w: %w", errSoakMissed, err)
	}
	if response.StatusCode != http.StatusServiceUnavailable && response.StatusCode != http.StatusRequestTimeout {
		return nil, c.fail("%w", err)
	}
	return nil, err
}

var errSoakMissed = errors.New("no such records")

func (c *soakClient) fetch(ctx context.Context, via *http.Transport, method, route, body string, header ...string) ([]byte, error) {
	answer, err := c.request(ctx, via, method, route, body, header...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Close() }()
	return io.ReadAll(answer)
}

func (k *soak) startReaders() {
	never := func() bool { return false }
	group, tail, poller := k.newClient("consumer-group"), k.newClient("tail"), k.newClient("status-poller")
	group.repeat(group.consume, never)
	tail.repeat(tail.follow(), never)
	poller.repeat(poller.poll, never)
}

func (c *soakClient) read(value []byte) {
	if bytes.Contains(value, []byte(soakAborted)) {
		_ = c.fail("it was shown a record of an aborted transaction: %.100q", value)
	}
	c.records.Add(1)
}

// consume is one member's time in the group. It is static, so that the next need not wait for its session to end.
func (c *soakClient) consume(ctx context.Context) error {
	client, err := c.kafkaClient(
		kgo.ConsumerGroup("soak"), kgo.InstanceID("reader"), kgo.ConsumeTopics(soakTables...), kgo.AutoCommitInterval(time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(soakBeat), kgo.WithContext(ctx),
	)
	if err != nil {
		return c.fail("%w", err)
	}
	defer client.Close()
	for ctx.Err() == nil && c.random.IntN(4*soakChurn) > 0 {
		time.Sleep(untilSoakBeat())
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { c.read(r.Value) })
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			c.lastError = err
		}
	}
	return nil
}

// follow tails a table, and resumes where its last session ended.
func (c *soakClient) follow() func(context.Context) error {
	id, last := "", int64(-1)
	return func(ctx context.Context) error {
		var header []string
		if id != "" {
			header = []string{"Last-Event-ID", id}
		}
		events, err := c.request(ctx, &http.Transport{DialContext: c.dial}, http.MethodGet, "/v1/tables/"+soakOrders+"/tail", "", header...)
		if errors.Is(err, errSoakMissed) {
			id = ""
		}
		if err != nil {
			return err
		}
		defer func() { _ = events.Close() }()
		var data []byte
		lines := bufio.NewReader(events)
		for left := c.random.IntN(4000); left > 0; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			if rest, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
				data = rest
			} else if rest, ok := bytes.CutPrefix(line, []byte("id: ")); ok {
				var offset, partition int64
				if _, err := fmt.Sscanf(string(data), `{"offset":%d,"partition":%d`, &offset, &partition); err == nil {
					if offset <= last {
						return c.fail("offset %d came after %d", offset, last)
					}
					c.read(data)
					last, left = offset, left-1
				}
				id, data = string(bytes.TrimSpace(rest)), nil
			}
		}
		return nil
	}
}

var soakStatusRoutes = []string{"/", "/status/data", "/status/data?table=" + soakOrders, "/status/data?table=" + soakReadings, "/v1/load", "/readyz"}

// poll asks what an open status page and a monitor would.
func (c *soakClient) poll(ctx context.Context) error {
	via := &http.Transport{DialContext: c.dial}
	for c.random.IntN(soakChurn) > 0 {
		time.Sleep(untilSoakBeat())
		if _, err := c.fetch(ctx, via, http.MethodGet, soakStatusRoutes[c.random.IntN(len(soakStatusRoutes))], ""); err != nil {
			return err
		}
		answer, err := c.fetch(ctx, via, http.MethodGet, "/v1/tables", "")
		if err != nil {
			return err
		}
		var listing struct{ Tables []tableState }
		if err := json.Unmarshal(answer, &listing); err != nil || slices.ContainsFunc(listing.Tables, func(s tableState) bool { return s.State == "parked" }) {
			return c.fail("the tables are %s", answer)
		}
		c.records.Add(1)
	}
	return nil
}
