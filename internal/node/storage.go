package node

import (
	"context"
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/internal/registry"
	"lakeward/internal/store"
	"lakeward/lakewriter"
	"lakeward/wal"
)

// storage is the options of the parts that need the data directory.
type storage struct {
	dir    string
	wal    wal.Options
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
func (n *Node) newStorage(c *config.Config, o Options, files files, metrics prometheus.Registerer) *storage {
	memory, stores := split(c.MemoryBytes), once(o.Store)
	s := &storage{dir: c.Data, origin: c.Registry.Origin()}
	settings := func(topic string) config.Topic { return s.catalog.Settings(topic) }
	handover := new(entry.Handover)
	n.writer = lakewriter.New(lakewriter.Options{
		Store: stores, Settings: settings, MemoryBytes: memory.writerBytes, LakeFilesMax: files.lakes / len(c.Lakes()),
		Schemas: &n.schemas, Handover: handover, Now: o.Now, Logger: o.Logger, Registerer: metrics,
	})
	s.useCatalog = func() error {
		if err := c.CheckCatalog(); err != nil {
			return err
		}
		return n.writer.UseCatalog(context.Background(), c.Catalogs)
	}
	s.wal = wal.Options{FS: o.FS, MemoryBytes: memory.walBytes, FilesMax: files.wal, Now: o.Now, Logger: o.Logger}
	s.topics = definitions.Options{Lake: stores(c.Defaults.Lake), Settings: c.Topic, Reconfigured: n.writer.Reconfigure, Logger: o.Logger}
	s.registry = registry.Options{Lake: stores(c.Defaults.Lake), MemoryBytes: memory.registryBytes, Wait: c.Registry.Wait, Logger: o.Logger}
	s.broker = broker.Options{
		NoAutoCreate: !c.AutoCreateTopics, Flush: n.writer.Flush, MemoryBytes: memory.brokerBytes, ReadMemoryBytes: memory.readerBytes, DiskBytes: c.DiskBytes,
		Handover: handover, Now: o.Now, Logger: o.Logger, Registerer: metrics,
	}
	return s
}

// openStorage recovers the WAL, and puts the writer and the broker on it.
func (n *Node) openStorage(s *storage) (err error) {
	if err := s.useCatalog(); err != nil {
		return err
	}
	if n.log, err = wal.Open(s.dir, s.wal); err != nil {
		return err
	}
	if err := n.openRegistry(s); err != nil {
		return errors.Join(err, n.log.Close())
	}
	defer func() {
		if err != nil {
			n.schemas.close()
			err = errors.Join(err, n.log.Close())
		}
	}()
	// Topic configs must be in force before the first record is decoded.
	if s.catalog, err = definitions.Open(n.log, s.topics); err != nil {
		return err
	}
	if err := n.writer.Attach(n.log, lane); err != nil {
		s.catalog.Close()
		return err
	}
	s.broker.Catalog, s.broker.Judge, s.broker.Locate = s.catalog, n.writer.Judge(n.log), n.writer.Locate(n.log)
	if n.broker, err = broker.New(n.log, s.broker); err != nil {
		s.catalog.Close()
		abandoned, abandon := context.WithCancel(context.Background())
		abandon()
		_ = n.writer.Detach(abandoned, n.log)
		return err
	}
	return nil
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
