package lakewriter

import (
	"context"
	"reflect"
)

// Reload is Reconfigure for every table whose settings have changed, or that has
// a schema file, which may have. The other tables go on undisturbed.
func (w *Writer) Reload() {
	for _, t := range w.tables() {
		settings := t.configure(t.name)
		t.mu.Lock()
		changed := settings.Schema != "" || !reflect.DeepEqual(settings, t.settings)
		if k := t.keeper; k.upkeep != settings.Upkeep || k.interval != settings.CommitInterval {
			k.endRun()
		}
		t.mu.Unlock()
		if changed {
			t.contract.forgetTerms()
			t.restart()
		}
	}
}

func (c *contract) forgetTerms() {
	c.lock()
	defer c.mu.Unlock()
	c.terms = nil
}

// follow runs the keeper, and begins again whenever a reload has changed its settings.
func (k *keeper) follow(ctx context.Context) {
	for ctx.Err() == nil && !isClosed(k.draining) {
		run, end := context.WithCancel(ctx)
		k.mu.Lock()
		// Read under mu: either this sees a change, or its reload ends this run.
		settings := k.configure(k.name)
		k.upkeep, k.interval, k.endRun = settings.Upkeep, settings.CommitInterval, end
		k.mu.Unlock()
		k.run(run)
		select {
		case <-run.Done():
		case <-k.draining:
		}
		end()
	}
}
