package faults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/lakewriter"
	"lakeward/wal"
)

const (
	dataDir, lakeDir = "/data", "/lake"
	// patience is how long anything may take before it counts as stuck.
	patience = 2 * time.Minute
	// lifeMax ends a life whose faults let the producers make no progress.
	lifeMax = 300 * time.Millisecond
)

// run is one seed: what survives the process, and the story of its lives.
type run struct {
	dice        *dice
	tally       *tally
	data, lake  *vfs.MemFS
	network     network
	clock       clock
	topics      []string
	producers   []*producer
	transactors []*transactor
	consumers   []*consumer
	story       []string
	// retainsAll says that no record expires. Otherwise expiry decides when they do.
	retainsAll bool
	expiry     *dice
	// heals says that tables are widened and repaired. Rewriting merges files, and
	// so would hide a split transaction; half of the seeds go without.
	heals bool
	// upkeep is on for most seeds, with a calendar that lets its retention act.
	upkeep   config.Upkeep
	calendar calendar
	// partitionBy applies to the tables that Lakeward creates.
	partitionBy string
	// mergesAcrossClocks says that compaction orders files by the times of several nodes.
	mergesAcrossClocks bool
	decoded            map[string]decodedFile
}

// settings is what an operator may change between lives.
type settings struct {
	topic                 config.Topic
	walBytes, writerBytes int64
}

func newRun(seed uint64, tally *tally) *run {
	d := newDice(seed, 1)
	r := &run{dice: d, tally: tally, data: vfs.NewCrashableMem(), lake: vfs.NewCrashableMem(), clock: clock{dice: d.fork(), tally: tally}}
	r.heals = d.chance(50)
	if u := newDice(seed, 2); u.chance(60) {
		r.upkeep = config.Upkeep{Scope: config.UpkeepOwn, FileSizeBytes: pick[int64](u, 64<<10, 128<<20), FileRetention: fileRetention, LogRetention: 24 * time.Hour}
		r.calendar.dice = u
	}
	r.partitionBy = pick(newDice(seed, 3), "", "", "", "shard")
	r.topics = []string{"a", "b", "c"}[:1+d.below(3)]
	for i := range 2 + d.below(3) {
		r.producers = append(r.producers, &producer{
			name: fmt.Sprint("p", i), idempotent: i != 1, dice: d.fork(), tally: tally, id: -1, sequences: map[string]int32{},
		})
	}
	for i := range pick(d, 0, 1, 2) {
		p := &producer{name: fmt.Sprint("t", i), idempotent: true, dice: d.fork(), tally: tally, sequences: map[string]int32{}}
		r.transactors = append(r.transactors, &transactor{producer: p, step: "init", timeout: pick(d, time.Millisecond, 24*time.Hour)})
	}
	r.addConsumers(newDice(seed, 4))
	return r
}

func (r *run) directLake() store.Store { return store.Local(r.lake, lakeDir) }

func (r *run) play() error {
	d := r.dice
	if d.chance(50) {
		if err := r.createTable(r.topics[0]); err != nil {
			return err
		}
	}
	// Padding makes Pebble flush and compact, entries go to bulk files, and ranges span several chunks.
	paddingBytes := pick(d, 8, 8, 8, 2000, 8000, 40_000)
	for range 2 + d.below(4) {
		for _, p := range r.producers {
			p.queue(p.makeBatches(r.topics, d.below(10), paddingBytes))
		}
		for _, t := range r.transactors {
			t.plan(r.topics, d.below(5), paddingBytes)
		}
		if err := r.live(r.drawWeather(), r.drawSettings(), false); err != nil {
			return err
		}
		if d.chance(70) {
			r.losePower(pick(d, 0, 0, 50, 90), d.chance(70))
		}
	}
	if err := r.live(weather{}, r.drawSettings(), true); err != nil {
		return err
	}
	r.losePower(0, true)
	r.network.deliver(r.directLake(), d, 100)
	r.countOverwrites()
	return errors.Join(r.check(), r.checkRetention())
}

// createTable makes a table that checkpoints far more often than Lakeward's own.
func (r *run) createTable(topic string) error {
	return r.directLake().PutIfAbsent(context.Background(), topic+"/_delta_log/00000000000000000000.json", []byte(
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"6f1c1a52-7d0e-4b0c-9c57-2f4d3b1a8e90","format":{"provider":"parquet","options":{}},"partitionColumns":[],`+
			`"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"n\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}}]}",`+
			`"configuration":{"delta.checkpointInterval":"3","delta.deletedFileRetentionDuration":"interval 12 hours","delta.logRetentionDuration":"interval 1 day","lakeward.evolve":"true"}}}
`))
}

func (r *run) drawWeather() weather {
	d := r.dice
	w := weather{
		crashOn: pick(d, "data", "data sync", "data sync", "lake", "lake", "lake sync", "nothing"), hang: d.chance(40),
		lakeFails: pick(d, 0, 0, 1, 4), slowSyncs: pick(d, 0, 10, 40), oddPuts: pick(d, 0, 20, 70), lostAcks: pick(d, 0, 10, 30),
	}
	w.crashAt = 1 + d.below(map[string]int{"data": 200, "data sync": 60, "lake": 400, "lake sync": 100, "nothing": 1}[w.crashOn])
	if d.chance(15) {
		w.dataFailsAt = 1 + d.below(200)
	}
	return w
}

func (r *run) drawSettings() settings {
	d := r.dice
	return settings{
		topic: config.Topic{
			Format:         pick(d, config.FormatAuto, config.FormatAuto, config.FormatJSON, config.FormatText),
			CommitInterval: pick[time.Duration](d, 1, 1, 3, 10) * time.Millisecond,
			Widen:          r.heals && d.chance(70), WidenLimitBytes: 1 << 30,
			QuotaBytes: pick[int64](d, 0, 0, 0, 100_000),
			Upkeep:     r.upkeep, PartitionBy: r.partitionBy,
			Retention: config.Retention{Bytes: 1 << 30, Age: 24 * time.Hour},
		},
		walBytes:    pick[int64](d, 3, 12) << 20,
		writerBytes: pick[int64](d, 1, 32) << 20,
	}
}

// losePower keeps a share of what was not synced. A lake on another machine keeps all.
func (r *run) losePower(keptPercent int, lakeToo bool) {
	r.story = append(r.story, fmt.Sprintf("power loss keeping %d%%, lake too: %v", keptPercent, lakeToo))
	r.tally.add("power loss")
	loss := vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent, RNG: rand.New(rand.NewPCG(uint64(r.dice.below(1<<62)), 0))}
	if r.data = r.data.CrashClone(loss); lakeToo {
		r.lake = r.lake.CrashClone(loss)
	}
}

// live runs the node until it dies or its producers are done. The last life has
// no faults, and must leave no backlog.
func (r *run) live(w weather, s settings, last bool) error {
	r.story = append(r.story, fmt.Sprintf("life with %+v, %+v", w, s))
	p := &process{weather: w, dice: r.dice.fork(), tally: r.tally, dead: make(chan struct{})}
	drains := last || r.dice.chance(50)
	// An error that no fault explains would keep an operator's node from starting.
	excuse := func(err error) error {
		if errors.Is(err, errDead) || errors.Is(err, errInjected) {
			return nil
		}
		return err
	}

	log, err := wal.Open(dataDir, wal.Options{FS: p.mount("data", r.data), MemoryBytes: s.walBytes, Now: r.clock.now})
	if err != nil {
		return excuse(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer cancel()
		select {
		case <-p.dead:
		case <-log.Failed():
		case <-ctx.Done():
		}
	})
	err = r.serve(ctx, log, p, s, last, drains)
	cancel()
	watcher.Wait()
	return errors.Join(excuse(err), excuse(log.Close()))
}

func (r *run) serve(ctx context.Context, log *wal.Log, p *process, s settings, last, drains bool) error {
	lake := faultyStore{store.Local(p.mount("lake", r.lake), lakeDir), r.directLake(), p, &r.network, &r.calendar}
	topic := func(string) config.Topic { return s.topic }
	writer := lakewriter.New(lakewriter.Options{
		Store: func(string) store.Store { return lake }, Settings: topic, MemoryBytes: s.writerBytes,
		Now: r.calendar.now, Logger: slog.New(upkeepTally{r.tally}),
	})
	if err := writer.Attach(log, 0); err != nil {
		return err
	}
	b, err := broker.New(log, broker.Options{Lake: lake, Settings: topic, Now: r.clock.now})
	if err == nil {
		producing, stop := ctx, func() {}
		if !last {
			producing, stop = context.WithTimeout(ctx, lifeMax)
		}
		finishConsuming := r.consume(ctx, b, log, p, last)
		var producers sync.WaitGroup
		for _, producer := range r.producers {
			producers.Go(func() { producer.run(producing, b, p.lostAcks) })
		}
		for _, t := range r.transactors {
			producers.Go(func() { t.run(producing, b, p.lostAcks) })
		}
		if r.heals {
			d := r.dice.fork()
			producers.Go(func() { r.repair(producing, writer, d, s.topic.Format) })
		}
		producers.Wait()
		stop()
		finishConsuming()
		err = b.Close()
	}
	if r.upkeep.Scope != config.UpkeepOff && (last || r.dice.chance(30)) {
		r.idle(ctx, writer)
	}
	if last && r.heals {
		err = errors.Join(err, r.finishRepairs(ctx, writer))
	}
	// Nobody tampers with these tables, so no fault may park one.
	for _, table := range writer.Tables() {
		if table.State == "parked" && !p.isDead() && log.Err() == nil {
			err = fmt.Errorf("table %s is parked: %s", table.Name, table.Reason)
		}
	}
	if !drains {
		p.die()
	}
	if left := writer.Detach(ctx, log); last {
		return errors.Join(err, left)
	}
	return err
}
