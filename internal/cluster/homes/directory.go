package homes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"lakeward/internal/cluster/coordination"
)

const directoryPrefix = "homes/"

// home is a unit's entry in the directory. The zero value is an absent one.
type home struct {
	Lane int `json:"lane"`
	// Generation rises with each swap. It is at least the swap's time in Unix microseconds,
	// so that it still rises after an entry has expired, and tells the entry's age.
	Generation int64 `json:"generation"`

	revision int64
}

func (e home) absent() bool { return e.revision == 0 }

func (e home) in(l *lane) bool { return !e.absent() && e.Lane == l.number }

func parseHome(r coordination.Record) (e home, err error) {
	if e.revision = r.Revision; !e.absent() && (json.Unmarshal(r.Value, &e) != nil || e.Lane < 0 || e.Generation <= 0) {
		return home{}, fmt.Errorf("etcd's key %q is malformed; delete it", r.Key)
	}
	return e, nil
}

func (h *Homes) get(ctx context.Context, key string) (coordination.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.Lease)
	defer cancel()
	r, err := h.options.Directory.Get(ctx, key)
	if err != nil {
		return coordination.Record{}, fmt.Errorf("asking etcd: %w", err)
	}
	return r, nil
}

func (h *Homes) entry(ctx context.Context, u Unit) (home, error) {
	r, err := h.get(ctx, directoryPrefix+u.String())
	if err != nil {
		return home{}, err
	}
	return parseHome(r)
}

// lookUp returns a unit's entry in a directory that is complete.
func (h *Homes) lookUp(ctx context.Context, u Unit) (home, error) {
	since, err := h.complete(ctx)
	if err != nil {
		return home{}, err
	}
	e, err := h.entry(ctx, u)
	if err != nil {
		return home{}, err
	}
	mark, err := h.get(ctx, completeKey)
	if err == nil && mark.Revision != since {
		err = errors.New("etcd has lost its data")
	}
	return e, err
}

// swap makes a lane the home, with a generation above the fence.
func (h *Homes) swap(ctx context.Context, u Unit, old home, l *lane, fence int64) (generation int64, err error) {
	generation = max(old.Generation, fence, h.options.Now().UnixMicro()) + 1
	return generation, h.write(ctx, u, old, l, generation)
}

// write replaces an entry, if the directory still says what it did.
func (h *Homes) write(ctx context.Context, u Unit, old home, l *lane, generation int64) error {
	ctx, cancel := context.WithTimeout(ctx, h.options.Lease)
	defer cancel()
	value, _ := json.Marshal(home{Lane: l.number, Generation: generation})
	switch _, swapped, err := h.options.Directory.Swap(ctx, directoryPrefix+u.String(), old.revision, value, coordination.Forever); {
	case err != nil:
		return fmt.Errorf("recording its home in etcd: %w", err)
	case !swapped:
		return errRaced
	}
	return nil
}

func (h *Homes) remove(ctx context.Context, u Unit, e home) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.Lease)
	defer cancel()
	return h.options.Directory.Delete(ctx, directoryPrefix+u.String(), e.revision)
}

// list leaves out the entries that are malformed.
func (h *Homes) list(ctx context.Context) (map[Unit]home, error) {
	ctx, cancel := context.WithTimeout(ctx, sweepInterval)
	defer cancel()
	records, _, err := h.options.Directory.List(ctx, directoryPrefix)
	all := make(map[Unit]home, len(records))
	for _, r := range records {
		u, ok := parseUnit(strings.TrimPrefix(r.Key, directoryPrefix))
		if e, err := parseHome(r); ok && err == nil {
			all[u] = e
		}
	}
	return all, err
}
