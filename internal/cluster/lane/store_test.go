package lane

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"lakeward/internal/store"
)

var errInjected = errors.New("injected")

// memory is an object store. Its tests run under synctest.
type memory struct {
	store.Store // for what a lane never calls

	mu      sync.Mutex
	objects map[string]stored
}

type stored struct {
	data     []byte
	modified time.Time
}

func newMemory() *memory { return &memory{objects: map[string]stored{}} }

func (m *memory) Location(name string) string { return "mem://" + name }

func (m *memory) Settle(context.Context, string) error { return nil }

func (m *memory) Get(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o, found := m.objects[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(o.data), nil
}

func (m *memory) PutIfAbsent(_ context.Context, name string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.objects[name]; found {
		return fs.ErrExist
	}
	m.objects[name] = stored{bytes.Clone(data), time.Now()}
	return nil
}

func (m *memory) Delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, name)
	return nil
}

func (m *memory) under(dir string) (objects []store.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		if o := m.objects[name]; strings.HasPrefix(name, dir+"/") {
			objects = append(objects, store.Object{Name: name, SizeBytes: int64(len(o.data)), Modified: o.modified})
		}
	}
	return objects
}

func (m *memory) List(_ context.Context, dir, _ string) (names []string, _ error) {
	for _, o := range m.under(dir) {
		base, _, _ := strings.Cut(o.Name[len(dir)+1:], "/")
		names = append(names, base)
	}
	return slices.Compact(names), nil
}

func (m *memory) Walk(_ context.Context, dir string, visit func(store.Object) error) error {
	for _, o := range m.under(dir) {
		if err := visit(o); err != nil {
			return err
		}
	}
	return nil
}

// link is one server's way to the store.
type link struct {
	*memory
	late sync.WaitGroup

	mu sync.Mutex
	conditions
	random             *rand.Rand
	requests, putBytes int
}

type conditions struct {
	// A request takes delay, and up to jitter more.
	delay, jitter time.Duration
	// faults is the share of requests that fail: before, after or long before their effect.
	faults float64
	down   bool
	// No request takes effect before pausedUntil.
	pausedUntil time.Time
	// before runs ahead of each request, and may block or fail it.
	before func(op, name string, data []byte) error
}

func (m *memory) link(seed uint64, c conditions) *link {
	return &link{memory: m, conditions: c, random: rand.New(rand.NewPCG(seed, 1))}
}

func (l *link) set(change func(*conditions)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.conditions)
}

func (l *link) counts() (requests, putBytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests, l.putBytes
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	_, err := receive(ctx, timer.C)
	return err
}

func (l *link) do(ctx context.Context, op, name string, data []byte, effect func() error) error {
	l.mu.Lock()
	l.requests, l.putBytes = l.requests+1, l.putBytes+len(data)
	c, fault, share := l.conditions, l.random.IntN(3), l.random.Float64()
	if l.random.Float64() >= c.faults {
		fault = -1
	}
	l.mu.Unlock()
	if c.before != nil {
		if err := c.before(op, name, data); err != nil {
			return err
		}
	}
	if err := sleep(ctx, max(c.delay+time.Duration(share*float64(c.jitter)), time.Until(c.pausedUntil))); err != nil {
		return err
	}
	switch {
	case c.down, fault == 0:
	case fault < 0:
		return effect()
	case fault == 1:
		_ = effect()
	case op == "put" || op == "delete":
		l.late.Go(func() {
			time.Sleep(time.Duration(share * share * float64(3*time.Second)))
			_ = effect()
		})
	}
	return errInjected
}

func (l *link) Get(ctx context.Context, name string) (data []byte, err error) {
	err = l.do(ctx, "get", name, nil, func() (err error) { data, err = l.memory.Get(ctx, name); return err })
	return data, err
}

// PutIfAbsent keeps no copy of the data, so that a buffer which is reused too soon shows.
func (l *link) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return l.do(ctx, "put", name, data, func() error { return l.memory.PutIfAbsent(ctx, name, data) })
}

func (l *link) Delete(ctx context.Context, name string) error {
	return l.do(ctx, "delete", name, nil, func() error { return l.memory.Delete(ctx, name) })
}

func (l *link) List(ctx context.Context, dir, after string) (names []string, err error) {
	err = l.do(ctx, "list", dir, nil, func() (err error) { names, err = l.memory.List(ctx, dir, after); return err })
	return names, err
}

// Walk has two pages, of different moments.
func (l *link) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	var objects []store.Object
	if err := l.do(ctx, "walk", dir, nil, func() error { objects = l.under(dir); return nil }); err != nil {
		return err
	}
	l.mu.Lock()
	paged, cut := l.faults > 0 && len(objects) > 0, l.random.IntN(len(objects)+1)
	l.mu.Unlock()
	if paged && cut > 0 {
		objects = objects[:cut]
		err := l.do(ctx, "walk", dir, nil, func() error {
			objects = append(objects, slices.DeleteFunc(l.under(dir), func(o store.Object) bool { return o.Name <= objects[cut-1].Name })...)
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, o := range objects {
		if err := visit(o); err != nil {
			return err
		}
	}
	return nil
}
