package node

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/lakewriter"
)

const settingsSubject = "settings"

// reloads holds the settings in force, which outlast terms.
//
// A reload stores settings and then loads readers, and a term that begins does
// the reverse. So at least one of the two tells the term of a change.
type reloads struct {
	settings atomic.Pointer[config.Config]
	readers  atomic.Pointer[readers]
	// held is set while a reload keeps some topics' batches from being judged.
	held atomic.Pointer[hold]

	failing   *prometheus.GaugeVec
	succeeded prometheus.Gauge
}

// readers are the parts of a term that keep copies of topic settings.
type readers struct {
	catalog *definitions.Catalog
	writer  *lakewriter.Writer
}

func (r *readers) reload() {
	r.catalog.Reload()
	r.writer.Reload()
}

func (n *Node) prepareReloads() {
	r := &n.reloads
	r.settings.Store(n.config)
	r.failing = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "lakeward_reload_failing", Help: "1 while the latest settings, users, TLS files or OIDC keys cannot be loaded.",
	}, []string{"subject"})
	r.succeeded = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "lakeward_reload_success_timestamp_seconds", Help: "When the server started, or a SIGHUP last reloaded everything.",
	})
	n.metrics.MustRegister(r.failing, r.succeeded)
	r.note(settingsSubject, true)
	r.succeeded.SetToCurrentTime()
}

func (r *reloads) topic(name string) config.Topic { return r.settings.Load().Topic(name) }

func (r *reloads) note(subject string, ok bool) {
	failing := 1.0
	if ok {
		failing = 0
	}
	r.failing.WithLabelValues(subject).Set(failing)
}

// reach has reloads tell a term's parts, which were opened with the given settings or later ones.
func (r *reloads) reach(parts *readers, opened *config.Config) {
	r.readers.Store(parts)
	if r.settings.Load() != opened {
		parts.reload()
	}
}

// Reload takes the settings that load returns, and reads the users and the TLS files again.
// Each of the three is taken whole or not at all, and one line of the log tells the outcome.
// Calls must not overlap.
func (n *Node) Reload(ctx context.Context, load func() (*config.Config, error)) {
	loaded, guardErr := n.guard.Reload()
	var changed, uncommitted []string
	next, err := load()
	if err == nil {
		changed, err = n.reloads.settings.Load().Changes(next)
	}
	if err == nil {
		err = errors.Join(next.CheckCatalog(), checkSchemaFiles(next))
	}
	if err == nil {
		uncommitted = n.reloads.take(ctx, next)
		loaded = append([]string{settingsSubject}, loaded...)
		// The line is written at whichever of the two levels shows more.
		n.options.LogLevel.Set(min(n.options.LogLevel.Level(), next.LogLevel))
		defer n.options.LogLevel.Set(next.LogLevel)
	} else {
		changed = nil
	}
	n.reloads.note(settingsSubject, err == nil)

	logger := n.options.Logger.With(listed("loaded", loaded), listed("changed", changed), listed("uncommitted", uncommitted))
	if err = errors.Join(err, guardErr); err != nil {
		logger.Error("cannot reload; what was in force stays", "error", err)
		return
	}
	n.reloads.succeeded.SetToCurrentTime()
	if uncommitted != nil {
		logger.Warn("reloaded, but topics that refuse bad records had uncommitted ones, which may now be rescued or rejected")
	} else {
		logger.Info("reloaded")
	}
}

// listed is left out of the log if it is empty.
func listed(key string, names []string) slog.Attr {
	const namesMax = 20
	if len(names) == 0 {
		return slog.Attr{}
	} else if len(names) > namesMax {
		names = append(names[:namesMax:namesMax], "…")
	}
	return slog.String(key, strings.Join(names, ","))
}

// take puts settings in force, and returns the topics whose verdicts may not hold.
func (r *reloads) take(ctx context.Context, next *config.Config) (uncommitted []string) {
	if parts := r.readers.Load(); parts != nil {
		h := newHold(parts.catalog, next)
		r.held.Store(h)
		defer close(h.over)
		defer r.held.Store(nil)
		uncommitted = h.commit(ctx, parts.writer)
	}
	r.settings.Store(next)
	if parts := r.readers.Load(); parts != nil {
		parts.reload()
	}
	return uncommitted
}

func checkSchemaFiles(c *config.Config) error {
	for _, settings := range c.SchemaFiles() {
		if err := lakewriter.CheckSchemaFile(settings); err != nil {
			return err
		}
	}
	return nil
}
