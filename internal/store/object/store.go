package object

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"lakeward/internal/store"
	"lakeward/internal/store/location"
)

// connectTimeout is the time for finding credentials, which can take several requests or a program.
const connectTimeout = 30 * time.Second

// Store is a store.Store under a prefix of a bucket.
type Store struct {
	shared *Shared
	root   string
	prefix string // empty, or ends with a slash

	connect   func(context.Context) (Bucket, error)
	connected untilDone
	bucket    Bucket // set once connected
	probed    untilDone
}

// Open does no I/O. The first request calls connect, as do later ones until it succeeds.
func (s *Shared) Open(place location.Location, connect func(context.Context) (Bucket, error)) *Store {
	for _, k := range kinds {
		s.requests.WithLabelValues(string(k))
		s.errors.WithLabelValues(string(k))
	}
	return &Store{shared: s, root: place.String(), prefix: strings.TrimPrefix(place.Prefix+"/", "/"), connect: connect}
}

func (s *Store) connection(ctx context.Context) (Bucket, error) {
	err := s.connected.do(ctx, func() (err error) {
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if s.bucket, err = s.connect(bounded); err != nil {
			return opaqueBut(ctx, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.bucket, nil
}

// key admits a call and returns the key of its object.
func (s *Store) key(ctx context.Context, name string) (string, error) {
	if err := store.CheckName(name, s.root); err != nil {
		return "", err
	}
	return s.prefix + name, ctx.Err()
}

func (s *Store) wrap(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, s.Location(name), err)
}

// Location implements store.Store.
func (s *Store) Location(name string) string {
	return s.root + strings.TrimSuffix(path.Clean("/"+name), "/")
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	key, err := s.key(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := s.get(ctx, key)
	return data, s.wrap("reading", name, err)
}

func (s *Store) get(ctx context.Context, key string) ([]byte, error) {
	var data bytes.Buffer
	_, err := s.do(ctx, kindGet, func(ctx context.Context, a attempt) error {
		content, err := a.bucket.Get(ctx, key, 0, 0)
		if err != nil {
			return err
		}
		defer func() { _ = content.Body.Close() }()
		if data.Reset(); content.Length <= store.GetBytesMax {
			a.allow(content.Length)
			data.Grow(int(content.Length) + bytes.MinRead)
			_, err = data.ReadFrom(io.LimitReader(content.Body, store.GetBytesMax+1))
		}
		if max(content.Length, int64(data.Len())) > store.GetBytesMax {
			return final{fmt.Errorf("it is over the limit of %d bytes for an object read whole", store.GetBytesMax)}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	key, err := s.key(ctx, name)
	if err != nil {
		return err
	}
	_, err = s.put(ctx, key, bytes.NewReader(data), int64(len(data)), false)
	return s.wrap("writing", name, err)
}

func (s *Store) put(ctx context.Context, key string, body io.ReaderAt, sizeBytes int64, ifAbsent bool) (doubt bool, err error) {
	return s.do(ctx, kindPut, func(ctx context.Context, a attempt) error {
		a.allow(sizeBytes)
		return a.bucket.Put(ctx, key, io.NewSectionReader(body, 0, sizeBytes), ifAbsent)
	})
}

// PutIfAbsent implements store.Store. It sends nothing until a probe has passed.
func (s *Store) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	key, err := s.key(ctx, name)
	if err == nil {
		// Credentials may reach no further than this folder.
		err = s.Probe(ctx, path.Dir(name))
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, store.ErrNotSent)
	}
	return s.wrap("writing", name, s.putIfAbsent(ctx, key, data))
}

func (s *Store) putIfAbsent(ctx context.Context, key string, data []byte) error {
	doubt, err := s.put(ctx, key, bytes.NewReader(data), int64(len(data)), true)
	switch taken := errors.Is(err, fs.ErrExist); {
	case taken && doubt:
		// What took the name may be an earlier attempt whose answer was lost.
		found, readErr := s.get(ctx, key)
		if readErr != nil {
			return fmt.Errorf("an answer was lost, and reading the object back failed: %w", opaque(readErr))
		}
		if bytes.Equal(found, data) {
			return nil
		}
	case err != nil && !taken && !doubt:
		return fmt.Errorf("%w; %w", err, store.ErrNotSent)
	}
	return err
}

// Settle implements store.Store. An object that can be seen is durable.
func (s *Store) Settle(ctx context.Context, name string) error {
	_, err := s.key(ctx, name)
	return err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	key, err := s.key(ctx, name)
	if err != nil {
		return err
	}
	_, err = s.do(ctx, kindDelete, func(ctx context.Context, a attempt) error { return a.bucket.Delete(ctx, key) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.wrap("deleting", name, err)
}
