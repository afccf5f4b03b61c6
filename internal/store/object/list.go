package object

import (
	"context"
	"errors"
	"slices"
	"strings"

	"lakeward/internal/store"
)

// List implements store.Store.
func (s *Store) List(ctx context.Context, dir, after string) ([]string, error) {
	q, err := s.query(ctx, dir)
	if err != nil {
		return nil, err
	}
	if q.Folders = true; after != "" {
		q.After = q.Prefix + after
	}
	var names []string
	add := func(key string) {
		name := strings.TrimSuffix(strings.TrimPrefix(key, q.Prefix), "/")
		if name > after && !strings.HasPrefix(name, store.TemporaryPrefix) {
			names = append(names, name)
		}
	}
	err = s.pages(ctx, dir, q, func(page Page) error {
		for _, o := range page.Objects {
			add(o.Name)
		}
		for _, folder := range page.Folders {
			add(folder)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// To the server a folder's name ends with a slash, which sorts after a dot or a dash.
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Walk implements store.Store. The parts of unfinished uploads are no objects, so it misses them.
func (s *Store) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	q, err := s.query(ctx, dir)
	if err != nil {
		return err
	}
	return s.pages(ctx, dir, q, func(page Page) error {
		for _, o := range page.Objects {
			// Hadoop and the clouds' consoles mark folders with keys that end in a slash.
			if o.Name = strings.TrimPrefix(o.Name, s.prefix); store.CheckName(o.Name, s.root) != nil {
				continue
			}
			if err := visit(o); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) query(ctx context.Context, dir string) (Query, error) {
	if dir == "" || dir == "." {
		return Query{Prefix: s.prefix}, ctx.Err()
	}
	key, err := s.key(ctx, dir)
	return Query{Prefix: key + "/"}, err
}

func (s *Store) pages(ctx context.Context, dir string, q Query, take func(Page) error) error {
	for {
		var page Page
		_, err := s.do(ctx, kindList, func(ctx context.Context, a attempt) (err error) {
			page, err = a.bucket.List(ctx, q)
			return err
		})
		if err == nil && page.Next != "" && page.Next == q.Token {
			err = errors.New("the store gives the same page again and again; check the endpoint")
		}
		if err != nil {
			return s.wrap("listing", dir, err)
		}
		if err := take(page); err != nil || page.Next == "" {
			return err
		}
		q.Token = page.Next
	}
}
