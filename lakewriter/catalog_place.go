package lakewriter

import (
	"context"
	"fmt"
	"sync/atomic"

	"lakeward/internal/config"
	"lakeward/internal/store"
	"lakeward/internal/store/location"
)

// place returns where a topic's table is, given the location in its definition.
func (w *Writer) place(topic, lake, found string) (store.Store, string) {
	if found == "" {
		return w.options.Store(lake), topic
	}
	lake, dir := location.Split(found)
	return w.options.Store(lake), dir
}

// storeOf returns the store that has a topic's tables under the topic's name, for one reading.
func (w *Writer) storeOf(topic string) store.Store {
	settings := w.options.Settings(topic)
	other, dir := w.place(topic, settings.Lake, settings.Catalog.Location)
	return store.Mount(w.options.Store(settings.Lake), topic, func() (store.Store, string, error) { return other, dir, nil })
}

// mount gives a table that has not started yet its store, and returns what runs it.
//
// A topic that is deleted and looked up again can have another location. Work that began
// at the old one must neither write new records there nor go on at the new one. So from
// that moment the store fails and ends the run, and it moves only when all has stopped.
func (w *Writer) mount(t *table) (run func(context.Context)) {
	settings := t.settings
	if settings.Catalog.Mode != config.CatalogLookUp && settings.Catalog.Location == "" {
		return t.run
	}
	var mounted atomic.Pointer[string]
	var endRun atomic.Pointer[context.CancelFunc]
	mounted.Store(&settings.Catalog.Location)
	t.store = store.Mount(t.store, t.name, func() (_ store.Store, _ string, err error) {
		at := *mounted.Load()
		if at != t.configure(t.name).Catalog.Location {
			err = fmt.Errorf("%w: its topic was created again with another location", errStale)
			if end := endRun.Load(); end != nil {
				(*end)()
			}
		}
		other, dir := w.place(t.name, settings.Lake, at)
		return other, dir, err
	})
	if bucket, _ := location.Split(settings.Catalog.Location); location.IsURL(bucket) {
		t.gates = w.gatesOf(bucket) // If it hangs, it must not hold up the tables of the lake.
	}
	return func(ctx context.Context) {
		for {
			running, end := context.WithCancel(ctx)
			endRun.Store(&end)
			t.run(running)
			ended := running.Err() != nil
			end()
			if !ended || ctx.Err() != nil || t.repairing.enter(ctx) != nil {
				return
			}
			mounted.Store(new(t.configure(t.name).Catalog.Location))
			t.repairing.leave()
		}
	}
}
