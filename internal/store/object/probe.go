package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/store"
)

// probeRemovalTimeout keeps a probe from outlasting its caller's patience by much.
const probeRemovalTimeout = 2 * time.Second

// ErrUnconditional is matched by the error of a probe that found put-if-absent missing.
var ErrUnconditional = errors.New("the store does not honour put-if-absent, so commits could overwrite each other; " +
	"upgrade it, or have any proxy before it pass conditional requests on")

// Probe puts a hidden object in dir twice, and expects the second put to be
// refused. Once that has been seen it does nothing.
func (s *Store) Probe(ctx context.Context, dir string) error {
	return s.probed.do(ctx, func() error {
		if err := s.probe(ctx, path.Join(dir, store.TemporaryPrefix+uuid.NewString())); err != nil {
			return fmt.Errorf("probing the lake %s: %w", s.root, err)
		}
		return nil
	})
}

func (s *Store) probe(ctx context.Context, name string) error {
	err := s.putIfAbsent(ctx, s.prefix+name, []byte("first"))
	if refusedWith(err, http.StatusNotImplemented) {
		return ErrUnconditional
	} else if err != nil {
		// Nothing that it matches is true of the caller's own object.
		return opaqueBut(ctx, err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeRemovalTimeout)
		defer cancel()
		_ = s.Delete(ctx, name) // An object left behind is hidden, and tiny.
	}()
	switch err := s.putIfAbsent(ctx, s.prefix+name, []byte("second")); {
	case err == nil:
		return ErrUnconditional
	case errors.Is(err, fs.ErrExist):
		return nil
	default:
		return opaqueBut(ctx, err)
	}
}
