package node

import (
	"context"
	"errors"
	"sync"

	"lakeward/broker"
	"lakeward/internal/cluster"
	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/internal/registry"
	"lakeward/internal/registry/remote"
	"lakeward/internal/store"
	"lakeward/lakewriter"
	"lakeward/wal"
)

// storage is the options of the parts that need the data directory.
type storage struct {
	topics definitions.Options
	// catalog is set before the writer gets its log, and so before it is read.
	catalog  *definitions.Catalog
	broker   broker.Options
	registry registry.Options
	// origin names the registry whose ids the records use.
	origin string
	// useCatalog checks the settings of the outside catalog, and gives it to the writer.
	useCatalog func() error
}

// newStorage makes the writer, and does no I/O.
func (t *term) newStorage() *storage {
	c, o, files, metrics := t.config, t.options, t.files, t.metrics
	memory, stores := split(c.MemoryBytes), o.Store
	s := &storage{origin: c.Registry.Origin()}
	settings := func(topic string) config.Topic { return s.catalog.Settings(topic) }
	handover := new(entry.Handover)
	t.writer = lakewriter.New(lakewriter.Options{
		Store: stores, Settings: settings, MemoryBytes: memory.writerBytes, LakeFilesMax: files.lakes / len(c.Lakes()),
		Schemas: &t.schemas, Cluster: t.shareTables(s), Handover: handover, Now: o.Now, Logger: o.Logger, Registerer: metrics,
	})
	s.useCatalog = func() error {
		if err := c.CheckCatalog(); err != nil {
			return err
		}
		return t.writer.UseCatalog(context.Background(), c.Catalogs)
	}
	s.topics = definitions.Options{Lake: stores(c.Defaults.Lake), Settings: t.reloads.topic, Reconfigured: t.writer.Reconfigure, Logger: o.Logger}
	s.registry = registry.Options{Lake: stores(c.Defaults.Lake), MemoryBytes: memory.registryBytes, Wait: c.Registry.Wait, Logger: o.Logger}
	s.broker = broker.Options{
		NoAutoCreate: !c.AutoCreateTopics, Flush: t.writer.Flush, MemoryBytes: memory.brokerBytes, ReadMemoryBytes: memory.readerBytes, DiskBytes: t.room.diskBytes,
		Handover: handover, Now: o.Now, Logger: o.Logger, Registerer: metrics,
	}
	return s
}

// openStorage opens the log, and puts the writer and the broker on it.
func (t *term) openStorage(ctx context.Context, s *storage) (err error) {
	if err := s.useCatalog(); err != nil {
		return err
	}
	if err := t.openLog(ctx); err != nil {
		return err
	}
	// The parts' first appends would otherwise wait for a lake that is gone, whatever the operator says.
	defer context.AfterFunc(ctx, t.log.StopWaiting)()
	if t.shared != nil {
		t.shared.wire()
	}
	if err := t.openRegistry(s); err != nil {
		return errors.Join(err, t.closeLog(ended(), func() {}))
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.closeLog(ended(), t.schemas.close))
		}
	}()
	if t.member != nil {
		t.member.Hook(cluster.Hooks{
			Acquired:  func(l cluster.Lane) error { return t.attachTaken(l.Log(), l.Number()) },
			Releasing: func(ctx context.Context, l cluster.Lane) error { return t.writer.Detach(ctx, l.Log()) },
		})
	}
	if err := t.openHomes(s); err != nil {
		return err
	}
	// Topic configs must be in force before the first record is decoded.
	opened := t.reloads.settings.Load()
	if s.catalog, err = definitions.Open(t.log, s.topics); err != nil {
		return err
	}
	if err := t.writer.Attach(t.log, int32(t.lane)); err != nil {
		s.catalog.Close()
		return err
	}
	s.broker.Catalog, s.broker.Judge, s.broker.Locate = s.catalog, t.reloads.judge(s.catalog, t.writer.Judge(t.log)), t.writer.Locate(t.log)
	if t.broker, err = broker.New(t.log, s.broker); err != nil {
		s.catalog.Close()
		_ = t.writer.Detach(ended(), t.log)
		return err
	}
	t.reloads.reach(&readers{s.catalog, t.writer}, opened)
	return nil
}

// attachTaken commits another node's lane, unless that node had another registry for its records' schema ids.
func (t *term) attachTaken(log *wal.Log, number int) error {
	if err := remote.Claim(t.unaborted, log, t.config.Registry.Origin(), t.options.Logger); err != nil {
		return err
	}
	return t.writer.Attach(log, int32(number))
}

// ended returns a context that leaves no time.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// once makes all parts share one store for each lake.
func once(open func(lake string) store.Store) func(lake string) store.Store {
	var mu sync.Mutex
	stores := map[string]store.Store{}
	return func(lake string) store.Store {
		mu.Lock()
		defer mu.Unlock()
		if stores[lake] == nil {
			stores[lake] = open(lake)
		}
		return stores[lake]
	}
}
