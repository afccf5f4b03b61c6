package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/groups"
	"lakeward/broker/internal/producers"
	"lakeward/broker/internal/txn"
	"lakeward/internal/activity"
	"lakeward/internal/cluster/homes"
	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/internal/idempotency"
	"lakeward/internal/store"
	"lakeward/wal"
)

// Options configures New. It needs Lake or Catalog; zero means the default.
type Options struct {
	// Lake holds the topics' definitions.
	Lake store.Store
	// Settings returns the operator's settings for a topic, which its configs
	// override. It is called for every request.
	Settings func(topic string) config.Topic
	// Catalog takes the place of Lake, Settings and TopicsMax, for a caller that
	// needs topics' settings before the broker starts. The broker closes it.
	Catalog *definitions.Catalog
	// NoAutoCreate keeps producers from creating topics by naming them.
	NoAutoCreate bool
	// Flush returns once the records that a topic has now are in its table, or
	// says why they are not. Without it, deleting a topic waits for nothing.
	Flush func(ctx context.Context, topic string) error
	// Judge decodes a checked batch of a topic that refuses bad records. It counts the
	// records that would be rescued or rejected, and reports the first of them in order.
	// An error means that it cannot tell now. Without it, no batch is refused for them.
	Judge func(ctx context.Context, topic string, e entry.Entry, report func(index int, reason string)) (bad int, err error)
	// Locate starts looking in a catalog for the table of a new topic whose settings ask
	// for that. It returns at once, with a function that waits for the location until ctx
	// ends. Without it, such a topic is like any other.
	Locate func(topic string) (wait func(ctx context.Context) (location string, err error))
	// Handover, if the table path has the same one, gets the batches that were
	// inflated to check them. The broker gives it room out of MemoryBytes.
	Handover *entry.Handover

	// Homes makes the broker one of a pool's, and must be on the same log. The broker starts
	// and stops it, and then serves neither transactions nor consumers.
	Homes *homes.Homes

	// MemoryBytes bounds requests being read, inflated or synced: 256 MiB.
	// Below twice InflatedBytesMax, one highly compressed batch can exceed it.
	MemoryBytes int64
	// ReadMemoryBytes bounds what consumers have read and not yet sent: 64 MiB.
	ReadMemoryBytes int64
	// DiskBytes bounds the backlog of all topics in the WAL, and what is retained beside it: 16 GiB.
	DiskBytes int64

	// BatchBytesMax bounds a batch as it arrives: 16 MiB.
	BatchBytesMax int
	// InflatedBytesMax bounds a batch's records once inflated: 64 MiB.
	InflatedBytesMax int
	// BatchRecordsMax bounds the records in a batch: 1,000,000.
	BatchRecordsMax int
	// TopicsMax bounds the topics that can be created: 10,000.
	TopicsMax int
	// ProducersMax bounds the pairs of idempotent producer and partition, the
	// transactional ids, and the partitions in open transactions: 100,000 each.
	ProducersMax int
	// keysMax bounds the idempotency keys that are kept on the disk: 100,000,000.
	keysMax int64

	// Now is the clock for producer ids and expiry. Waits use the real one.
	Now        func() time.Time
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

func (o *Options) fillDefaults() {
	o.MemoryBytes = cmp.Or(o.MemoryBytes, 256<<20)
	o.ReadMemoryBytes = cmp.Or(o.ReadMemoryBytes, 64<<20)
	o.DiskBytes = cmp.Or(o.DiskBytes, 16<<30)
	o.BatchBytesMax = cmp.Or(o.BatchBytesMax, 16<<20)
	o.InflatedBytesMax = cmp.Or(o.InflatedBytesMax, 64<<20)
	o.BatchRecordsMax = cmp.Or(o.BatchRecordsMax, 1_000_000)
	o.ProducersMax = cmp.Or(o.ProducersMax, 100_000)
	o.keysMax = cmp.Or(o.keysMax, 100_000_000)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Flush == nil {
		o.Flush = func(context.Context, string) error { return nil }
	}
	if o.Now == nil {
		o.Now = time.Now
	}
}

const (
	// unsettledMax bounds the requests that wait for a sync.
	unsettledMax = 1 << 15
	// producerExpiry is how long an idle producer is remembered.
	producerExpiry = 24 * time.Hour
)

// Broker is safe for concurrent use.
//
// Each stream's goroutine does its own checking and appending. The WAL's
// sequencer is the only lock around producers' state, which orders a retry on
// a new connection against its original on the old one. The settle goroutine
// frees a request's memory after its sync, whether or not the client listens.
type Broker struct {
	log          *wal.Log
	options      Options
	topics       *definitions.Catalog
	askers       askers
	producers    *producers.Table
	transactions *txn.Table
	groups       *groups.Coordinator
	cursors      cursorTable
	keys         *idempotency.Table
	homes        *homes.Homes // nil on one node
	memory       *admission.Memory
	inflation    *admission.Inflation
	disk         *admission.Disk
	readers      *readers
	metrics      *metrics
	arrivals     *activity.Arrivals

	streams   atomic.Uint64
	unsettled chan *Ack
	closing   <-chan struct{}
	stop      context.CancelFunc
	workers   sync.WaitGroup
}

// New starts a broker on an open log. It does not wait for the lake.
func New(log *wal.Log, o Options) (*Broker, error) {
	if o.Lake == nil && o.Catalog == nil {
		return nil, errors.New("broker: Options.Lake is required")
	}
	o.fillDefaults()
	b := &Broker{
		log:       log,
		options:   o,
		homes:     o.Homes,
		inflation: admission.NewInflation(o.InflatedBytesMax, o.MemoryBytes, o.Handover),
		disk:      admission.NewDisk(log, o.DiskBytes),
		readers:   newReaders(o.ReadMemoryBytes),
		unsettled: make(chan *Ack, unsettledMax),
	}
	b.memory = admission.NewMemory(max(o.MemoryBytes-b.inflation.Bytes(), o.MemoryBytes*3/8))
	var err error
	if b.producers, err = producers.Load(log, o.ProducersMax, producerExpiry); err != nil {
		return nil, err
	}
	if b.transactions, err = txn.Load(log, o.ProducersMax, o.Now, b.transactionEnded); err != nil {
		return nil, err
	}
	if err := b.cursors.load(log); err != nil {
		return nil, err
	}
	if b.Pooled() {
		b.keys = b.homes.Keys()
		b.producers.Share()
	} else if b.keys, err = idempotency.Load(log, o.keysMax, o.Now); err != nil {
		return nil, err
	}
	if err := b.openTopics(); err != nil {
		return nil, err
	}
	if err := b.loadGroups(); err != nil {
		b.topics.Close()
		return nil, err
	}
	b.arrivals = activity.NewArrivals(func(topic string) bool {
		_, exists := b.topics.Topic(topic)
		return exists
	})
	b.metrics = newMetrics(b)
	if o.Registerer != nil {
		if err := o.Registerer.Register(b.metrics); err != nil {
			b.topics.Close()
			return nil, fmt.Errorf("registering the broker's metrics: %w", err)
		}
	}

	if b.Pooled() {
		b.homes.Start(keeper{b})
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.stop, b.closing = cancel, ctx.Done()
	b.workers.Go(func() { b.disk.Run(ctx) })
	b.workers.Go(func() { b.keep(ctx) })
	b.workers.Go(func() { b.inflation.Run(ctx) })
	b.workers.Go(func() { b.settle(ctx) })
	b.workers.Go(func() { b.keys.Run(ctx) })
	b.workers.Go(func() { b.groups.Run(ctx) })
	b.workers.Go(func() { b.expireTransactions(ctx) })
	return b, nil
}

// Close stops the broker and leaves the log open. Stop the doors first:
// requests that still wait for their sync end with ErrOutcomeUnknown.
func (b *Broker) Close() error {
	b.stop()
	if b.Pooled() {
		b.homes.Stop()
	}
	b.topics.Close()
	b.workers.Wait()
	if b.options.Registerer != nil {
		b.options.Registerer.Unregister(b.metrics)
	}
	return nil
}

// ID identifies this server, or its pool, to clients. It is stable across restarts.
func (b *Broker) ID() string {
	if b.Pooled() {
		return b.homes.Pool()
	}
	return b.log.ID()
}

// NewProducerID returns an id that no other producer has had or will have.
func (b *Broker) NewProducerID(ctx context.Context) (int64, error) {
	if b.Pooled() {
		return b.claimProducerID(ctx)
	}
	var id int64
	if err := b.log.Append(func(tx *wal.Tx) { id = b.producers.NewID(tx, b.options.Now()) }).Wait(ctx); err != nil {
		return -1, ErrOutcomeUnknown
	}
	return id, nil
}
