package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/consume"
	"lakeward/protocol/internal/tcp"
)

const (
	// fetchBytesMax bounds an answer's batches, but for a first one that is larger.
	fetchBytesMax = 8 << 20
	fetchWaitMax  = 30 * time.Second
	// gapWait is how long a fetch that has found only a gap waits for records. With no
	// wait, the consumer of an idle label would ask again after each sync of the others.
	gapWait = 100 * time.Millisecond
	// fetchMemoryWait is how long a fetch waits for memory before it is answered empty.
	fetchMemoryWait = 5 * time.Second
	// A fetch that names more topics and partitions is charged to the readers' budget.
	fetchWeightFree = 256

	readCommitted = 1
)

var errZstdFetchVersion = errors.New("zstd needs Fetch version 10")

// takesZstd is true from version 10, which brought it, and of libraries new enough to name
// themselves. kafka-python 2.0 reads it with version 4, and would ask again at once and for
// ever if it were refused.
func takesZstd(version int16, library string) bool {
	return version >= 10 || version == 4 || library != ""
}

// fetching is what a connection keeps from one fetch to the next.
type fetching struct {
	// These are the reader's. waits is nil unless a fetch was the latest request.
	waits    context.Context
	endWaits context.CancelFunc

	// These are the writer's.
	firstTopic string // the one that came first in the latest answer with records
	gaps       gaps
}

// hurry ends the waits of the fetches read so far, since answers go out in order
// and many clients send their other requests on the same connection.
func (f *fetching) hurry() {
	if f.waits != nil {
		f.endWaits()
		f.waits = nil
	}
}

// fetchAnswer is a fetch from when it is read until it is answered. The writer does
// all its work, so that the reader notices a client that goes or asks for more.
type fetchAnswer struct {
	// The embedded response is never filled; see encode.
	kmsg.Response
	header   header
	consumer broker.Consumer
	waits    context.Context
	deadline time.Time
	weight   int
	lease    *broker.ReadLease

	code                     int16
	committed, markers, zstd bool
	bytesMin, bytesMax       int
	topics                   []fetchTopic

	memory answerMemory
	// bytes counts all that was taken, and found is set if any of it is records.
	bytes int
	found bool
}

type fetchTopic struct {
	broker.Topic
	bounds consume.Bounds
	// places and partitions run side by side. A place's From moves over a leading gap.
	places     []consume.Place
	partitions []fetchPartition
}

type fetchPartition struct {
	asked    int64
	bytesMax int
	err      error

	// parts are the batches taken, of which last is the last. They end before the offset end.
	parts [][]byte
	last  []byte
	bytes int
	end   int64
}

// fetch keeps no sessions, so clients name all their partitions each time. It stays
// below version 13, which names topics by id.
func (c *connection) fetch(ctx context.Context, request *kmsg.FetchRequest) (kmsg.Response, error) {
	if c.fetching.waits == nil {
		c.fetching.waits, c.fetching.endWaits = context.WithCancel(ctx)
	}
	f := &fetchAnswer{
		consumer: c.stream.Consumer(), waits: c.fetching.waits,
		deadline:  time.Now().Add(min(time.Duration(request.MaxWaitMillis)*time.Millisecond, fetchWaitMax)),
		committed: request.IsolationLevel == readCommitted, markers: skipsMarkers(request.Version, c.library()),
		zstd: takesZstd(request.Version, c.library()), bytesMax: min(int(request.MaxBytes), fetchBytesMax),
	}
	f.bytesMin, f.memory.consumer = min(int(request.MinBytes), max(f.bytesMax, 1)), f.consumer
	if request.SessionID != 0 {
		f.code = kerr.FetchSessionIDNotFound.Code
		return f, nil
	}
	for _, asked := range request.Topics {
		t := fetchTopic{
			Topic:  broker.Topic{Name: asked.Topic},
			places: make([]consume.Place, len(asked.Partitions)), partitions: make([]fetchPartition, len(asked.Partitions)),
		}
		if !f.markers {
			// Its gaps are kept by id. The read reports a topic that is missing.
			topics, _ := c.stream.FindTopics(ctx, []string{asked.Topic})
			t.ID = topics[0].ID
		}
		for i, p := range asked.Partitions {
			t.places[i] = consume.Place{Label: p.Partition, From: p.FetchOffset}
			t.partitions[i] = fetchPartition{asked: p.FetchOffset, bytesMax: int(p.PartitionMaxBytes)}
			if p.Partition < 0 {
				t.partitions[i].err = broker.ErrUnknownPartition // Not consume.AllLabels.
			}
		}
		f.topics, f.weight = append(f.topics, t), f.weight+1+len(t.Name)/weightBytes+len(asked.Partitions)
	}
	return f, nil
}

// enqueueFetch moves a fetch from the memory for requests, of which it holds lease, to the consumers'.
func (c *connection) enqueueFetch(ctx context.Context, f *fetchAnswer, lease *broker.Lease) error {
	if size := f.weight * weightBytes; f.weight > fetchWeightFree {
		// It waits for other consumers only where it keeps no producer waiting.
		if f.lease = f.consumer.TryReserve(size); f.lease == nil && lease.Park() {
			ctx, cancel := context.WithTimeout(ctx, c.server.options.stallTimeout)
			defer cancel()
			f.lease, _ = f.consumer.Reserve(ctx, size) // It fails only as ctx ends.
		}
		if f.lease == nil {
			return tcp.Dropf("overloaded", "consumers have used up their memory; raise --memory")
		}
	}
	lease.Release()
	return c.enqueue(ctx, answer{fetch: f, weight: int64(f.weight)})
}

// answerFetch waits for records, and sends them.
func (c *connection) answerFetch(ctx context.Context, f *fetchAnswer) error {
	defer f.memory.release()
	if !f.markers {
		c.fetching.gaps.skip(f.topics)
	}
	turns := f.turns(c.fetching.firstTopic)
	f.poll(ctx, turns)
	for _, t := range f.topics {
		if len(t.partitions) > 0 {
			c.warnOfRead(t.partitions[0].err)
		}
	}
	if i := slices.IndexFunc(turns, (*fetchTopic).hasRecords); i >= 0 {
		c.fetching.firstTopic = turns[i].Name
	}
	if !f.markers {
		c.fetching.gaps.note(f.topics)
	}
	held := f.lease
	if len(f.memory.leases) > 0 {
		held = f.memory.leases[0]
	}
	return c.socket.SendParts(f.encode(), held.Wanted)
}

// warnOfRead logs an error of which a client learns only that it is the server's.
func (c *connection) warnOfRead(err error) {
	if readCodeOf(err) == kerr.UnknownServerError.Code {
		c.server.port.Warn("read_failed", "cannot read records for a consumer", "error", err)
	}
}

// turns has the topics take turns at being read first, in an order that the client's
// own shuffling cannot cancel. Within a topic, the oldest batches come first.
func (f *fetchAnswer) turns(previous string) []*fetchTopic {
	turns := make([]*fetchTopic, len(f.topics))
	for i := range f.topics {
		turns[i] = &f.topics[i]
	}
	slices.SortFunc(turns, func(a, b *fetchTopic) int { return strings.Compare(a.Name, b.Name) })
	first := max(0, slices.IndexFunc(turns, func(t *fetchTopic) bool { return t.Name > previous }))
	return slices.Concat(turns[first:], turns[:first])
}

func (t *fetchTopic) hasRecords() bool {
	return slices.ContainsFunc(t.partitions, func(p fetchPartition) bool { return p.bytes > 0 })
}

// release gives back what the request itself holds.
func (f *fetchAnswer) release() {
	if f != nil {
		f.lease.Release()
	}
}
