package auth

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// retryInterval covers repairs that leave no mark on a file, such as a new owner.
	retryInterval = 5 * time.Second
)

// watch loads files again when they change. Polling works where notifications
// do not: on network mounts, and through the links of a Kubernetes Secret.
type watch struct {
	subject string
	paths   []string
	load    func() error

	// mu orders the loads, and guards what the last one found.
	mu     sync.Mutex
	loaded stamp
	tried  time.Time
	err    error
}

// stamp is the state of each file, or nil for one that is not there.
type stamp []os.FileInfo

func (w *watch) stamp() stamp {
	s := make(stamp, len(w.paths))
	for i, path := range w.paths {
		s[i], _ = os.Stat(path) // Loading reports the error.
	}
	return s
}

func (s stamp) equal(other stamp) bool {
	return slices.EqualFunc(s, other, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

func (w *watch) attempt(current stamp) error {
	w.loaded, w.tried, w.err = current, time.Now(), w.load()
	return w.err
}

func (w *watch) run(ctx context.Context, report func(changed bool, err error)) {
	for previous := w.stamp(); sleep(ctx, pollInterval); {
		w.mu.Lock()
		current := w.stamp()
		// A file that is written in place is left alone until it has come to rest.
		resting, changed := current.equal(previous), !current.equal(w.loaded)
		if resting && (changed || w.err != nil && time.Since(w.tried) >= retryInterval) {
			report(changed, w.attempt(current))
		}
		w.mu.Unlock()
		previous = current
	}
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if len(data) > fileBytesMax {
		return nil, fmt.Errorf("%s has more than %d bytes", path, fileBytesMax)
	}
	return data, err
}
