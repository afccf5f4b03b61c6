package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"lakeward/internal/store"
)

// storeTimeout is when a store's client gives up on a call.
const storeTimeout = 8 * time.Second

// farStore is the lake as one node of a pool reaches it.
type farStore struct {
	store.Store
	host *host
}

// objectOf says what part an object plays.
func objectOf(name string, data []byte) string {
	switch inLane := strings.HasPrefix(name, "_lakeward/wal/"); {
	case strings.Contains(name, "/_delta_log/") && strings.HasSuffix(name, ".json"):
		return "commit"
	case strings.HasPrefix(name, "_lakeward/keys/"):
		return "key"
	case !inLane:
		return "file"
	case strings.Contains(name, "/claims/"):
		return "claim"
	case strings.Contains(name, "/floors/"):
		return "floor"
	case strings.Contains(name, "/snapshot"):
		return "snapshot"
	case len(data) > laneKindAt && data[laneKindAt] == 'S':
		return "seal"
	case len(data) > laneKindAt && data[laneKindAt] == 'O':
		return "opening"
	}
	return "segment"
}

// call carries one request to the store, and its answer back. A write that has been
// given up on may still arrive.
func (s farStore) call(ctx context.Context, step string, isWrite bool, effect func(context.Context) error) error {
	h, d := s.host, s.host.dice
	if err := cmp.Or(ctx.Err(), h.pass("before "+step)); err != nil {
		return fmt.Errorf("%w; %w", err, store.ErrNotSent)
	}
	giveUp := func(err error) error {
		if isWrite && d.chance(60) {
			h.pool.later(d.upTo(pick(d, 50*time.Millisecond, time.Second, 3*lease)), func() {
				if effect(context.Background()) == nil {
					h.pool.tally.add("late: " + step)
				}
			})
		}
		return err
	}
	if h.suffers(cutFromStore) {
		return giveUp(h.outwait(ctx, cutFromStore, storeTimeout))
	}
	if err := sleep(ctx, d.upTo(h.pool.storeDelay)); err != nil {
		return giveUp(err)
	}
	percent := h.pool.oddCalls
	if step == "put of seal" || step == "put of claim" || step == "put of commit" {
		percent *= 4 // They are few, and much hangs on each.
	}
	odd := h.pool.stormy.Load() && d.chance(percent)
	if odd && d.chance(50) {
		h.pool.tally.add("failed lake call")
		return giveUp(errInjected)
	}
	err := effect(context.WithoutCancel(ctx))
	if odd && isWrite && err == nil {
		if d.chance(30) { // A client library retries silently, and meets its own object.
			err = effect(context.WithoutCancel(ctx))
		} else {
			h.pool.tally.add("landed but failed: " + step)
			err = errInjected
		}
	}
	return cmp.Or(sleep(ctx, d.upTo(h.pool.storeDelay)), h.pass("after "+step), err)
}

func (s farStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	object, data := objectOf(name, data), bytes.Clone(data)
	if object == "commit" {
		s.noteType(name, data)
	}
	return s.call(ctx, "put of "+object, true, func(ctx context.Context) error {
		err := s.Store.PutIfAbsent(ctx, name, data)
		s.host.trace("put %s %s: %v", object, name, err)
		if errors.Is(err, fs.ErrExist) {
			if there, _ := s.Store.Get(ctx, name); !bytes.Equal(there, data) {
				s.host.pool.tally.add(object + " that met another's " + objectOf(name, there))
			}
		}
		return err
	})
}

var typeOfV = regexp.MustCompile(`\\"name\\":\\"v\\",\\"type\\":\\"(\w+)`)

// noteType counts the nodes that try to give the column v different types in one version.
func (s farStore) noteType(name string, commit []byte) {
	type proposal struct {
		host *host
		kind string
	}
	if match := typeOfV.FindSubmatch(commit); match != nil {
		own := proposal{s.host, string(match[1])}
		if first, _ := s.host.pool.proposals.LoadOrStore(name, own); first.(proposal).host != own.host && first.(proposal).kind != own.kind {
			s.host.pool.tally.add("two nodes inferring different types")
		}
	}
}

func (s farStore) Put(ctx context.Context, name string, data []byte) error {
	data = bytes.Clone(data)
	return s.call(ctx, "put of "+objectOf(name, data), true, func(ctx context.Context) error { return s.Store.Put(ctx, name, data) })
}

func (s farStore) Delete(ctx context.Context, name string) error {
	if _, listed := s.host.pool.listed.Load(name); listed && s.host.suffers(slowToDelete) {
		return errInjected
	}
	return s.call(ctx, "deletion of "+objectOf(name, nil), true, func(ctx context.Context) error {
		s.host.trace("delete %s", name)
		s.host.pool.tally.add("deletion of " + objectOf(name, nil))
		return s.Store.Delete(ctx, name)
	})
}

func read[T any](ctx context.Context, s farStore, step string, effect func(context.Context) (T, error)) (found T, err error) {
	var answer T
	if err = s.call(ctx, step, false, func(ctx context.Context) (err error) { answer, err = effect(ctx); return err }); err == nil {
		found = answer
	}
	return found, err
}

func (s farStore) Get(ctx context.Context, name string) ([]byte, error) {
	return read(ctx, s, "read of "+objectOf(name, nil), func(ctx context.Context) ([]byte, error) { return s.Store.Get(ctx, name) })
}

func (s farStore) Open(ctx context.Context, name string) (store.Reader, error) {
	data, err := s.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return wholeReader{bytes.NewReader(data)}, nil
}

type wholeReader struct{ *bytes.Reader }

func (wholeReader) Close() error { return nil }

func listingOf(dir string) string {
	if strings.HasPrefix(dir, "_lakeward/wal/") {
		return "listing of lane"
	}
	return "listing"
}

func (s farStore) List(ctx context.Context, dir, after string) ([]string, error) {
	return read(ctx, s, listingOf(dir), func(ctx context.Context) ([]string, error) { return s.Store.List(ctx, dir, after) })
}

func (s farStore) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	objects, err := read(ctx, s, listingOf(dir), func(ctx context.Context) (objects []store.Object, _ error) {
		err := s.Store.Walk(ctx, dir, func(o store.Object) error {
			o.Modified = s.host.pool.calendar.timeOf(o.Modified)
			if objects = append(objects, o); !s.host.suffers(slowToDelete) {
				s.host.pool.listed.Store(o.Name, true)
			}
			return nil
		})
		return objects, err
	})
	for _, o := range objects {
		if err := visit(o); err != nil {
			return err
		}
	}
	return err
}

func (s farStore) Create(ctx context.Context, name string) (store.Writer, error) {
	return &upload{ctx: context.WithoutCancel(ctx), store: s, name: name}, ctx.Err()
}

type upload struct {
	bytes.Buffer
	ctx   context.Context
	store farStore
	name  string
}

func (u *upload) Finish() error { return u.store.Put(u.ctx, u.name, u.Bytes()) }
func (u *upload) Abort()        {}
