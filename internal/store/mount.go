package store

import (
	"context"
	"strings"
)

// Mount returns lake with one of its top-level folders replaced by a folder of another
// store. Each call on that folder asks target where it is, and fails if target does;
// Location, which cannot fail, uses the store and folder that came with the error.
// A listing or walk of the whole lake does not enter it.
func Mount(lake Store, folder string, target func() (other Store, dir string, err error)) Store {
	return mount{lake, folder, target}
}

type mount struct {
	lake   Store
	folder string
	target func() (Store, string, error)
}

func (m mount) route(name string) (Store, string, error) {
	if first, _, _ := strings.Cut(name, "/"); first != m.folder {
		return m.lake, name, nil
	}
	other, dir, err := m.target()
	return other, strings.TrimPrefix(dir+name[len(m.folder):], "/"), err
}

func (m mount) Get(ctx context.Context, name string) ([]byte, error) {
	s, name, err := m.route(name)
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, name)
}

func (m mount) Open(ctx context.Context, name string) (Reader, error) {
	s, name, err := m.route(name)
	if err != nil {
		return nil, err
	}
	return s.Open(ctx, name)
}

func (m mount) Create(ctx context.Context, name string) (Writer, error) {
	s, name, err := m.route(name)
	if err != nil {
		return nil, err
	}
	return s.Create(ctx, name)
}

func (m mount) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	s, name, err := m.route(name)
	if err != nil {
		return err
	}
	return s.PutIfAbsent(ctx, name, data)
}

func (m mount) Put(ctx context.Context, name string, data []byte) error {
	s, name, err := m.route(name)
	if err != nil {
		return err
	}
	return s.Put(ctx, name, data)
}

func (m mount) Settle(ctx context.Context, name string) error {
	s, name, err := m.route(name)
	if err != nil {
		return err
	}
	return s.Settle(ctx, name)
}

func (m mount) List(ctx context.Context, dir, after string) ([]string, error) {
	s, dir, err := m.route(dir)
	if err != nil {
		return nil, err
	}
	return s.List(ctx, dir, after)
}

func (m mount) Walk(ctx context.Context, dir string, visit func(Object) error) error {
	s, routed, err := m.route(dir)
	if err != nil {
		return err
	}
	return s.Walk(ctx, routed, func(o Object) error {
		if routed != dir {
			o.Name = dir + "/" + strings.TrimPrefix(o.Name, routed+"/")
		}
		return visit(o)
	})
}

func (m mount) Delete(ctx context.Context, name string) error {
	s, name, err := m.route(name)
	if err != nil {
		return err
	}
	return s.Delete(ctx, name)
}

func (m mount) Location(name string) string {
	s, name, _ := m.route(name)
	return s.Location(name)
}
