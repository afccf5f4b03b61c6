package lakewriter

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"lakeward/internal/config"
	"lakeward/lakewriter/internal/catalog"
	"lakeward/wal"
)

const memoPrefix = "m/"

// catalogLink is a writer's catalog.
type catalogLink struct {
	client  *catalog.Client
	failing *prometheus.GaugeVec
	lookups *prometheus.CounterVec
}

// UseCatalog makes the writer register tables in a catalog, and look topics up there. Call
// it once, before Attach. It reads the settings' files and sends nothing.
func (w *Writer) UseCatalog(ctx context.Context, c config.Catalogs) error {
	if c.Kind == config.NoCatalog {
		return nil
	}
	client, err := catalog.Connect(ctx, c)
	if err != nil {
		return err
	}
	factory := promauto.With(w.options.Registerer)
	w.catalog = &catalogLink{
		client: client,
		failing: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "lakeward_catalog_entry_failing", Help: "1 while the table's entry in the catalog is missing, wrong or cannot be checked.",
		}, []string{"table"}),
		lookups: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "lakeward_catalog_lookups_total", Help: "Look-ups of new topics in the catalog.",
		}, []string{"outcome"}),
	}
	return nil
}

// startCatalog starts a log's work with the catalog, which ends when its tables have.
func (a *attachment) startCatalog() (stop func()) {
	link := a.writer.catalog
	if link == nil {
		return func() {}
	}
	a.registrar, a.finder = newRegistrar(a), newFinder(a)
	for range findersMax {
		a.running.Go(func() { a.finder.run(a.repairs) })
	}
	ctx, cancel := context.WithCancel(a.ctx)
	drained, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		a.registrar.run(ctx, drained)
	}()
	return func() {
		close(drained)
		defer time.AfterFunc(lastRoundMax, cancel).Stop()
		<-done
		cancel()
		link.client.Close()
	}
}

// memos keeps the catalog's memos in a log's state.
type memos struct{ log *wal.Log }

func memoKey(name string) []byte { return []byte(memoPrefix + name + "/") }

func (m memos) Load(name string) (memo []byte, err error) {
	err = m.log.State(memoKey(name), func(_, value []byte) error { memo = slices.Clone(value); return nil })
	return memo, err
}

func (m memos) Store(ctx context.Context, name string, memo []byte) error {
	return m.log.Append(func(tx *wal.Tx) {
		if memo == nil {
			tx.Delete(memoKey(name))
		} else {
			tx.Set(memoKey(name), memo)
		}
	}).Wait(ctx)
}

// storedMemos keeps them in the table's folder, where a cluster's next leader finds them. It lasts for one call to the catalog.
type storedMemos struct {
	ctx   context.Context
	table *table
}

func (m storedMemos) path(name string) string {
	return fmt.Sprintf("%s/%s/entry-%x", m.table.name, stagingDir, sha256.Sum256([]byte(name)))
}

func (m storedMemos) Load(name string) ([]byte, error) {
	memo, err := m.table.store.Get(m.ctx, m.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return memo, err
}

func (m storedMemos) Store(ctx context.Context, name string, memo []byte) error {
	if memo == nil {
		return m.table.store.Delete(ctx, m.path(name))
	}
	return m.table.store.Put(ctx, m.path(name), memo)
}
