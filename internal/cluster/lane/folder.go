package lane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"time"

	"lakeward/internal/store"
)

const (
	// attemptsMax is for requests that no acknowledgement waits for.
	attemptsMax              = 5
	backoffFirst, backoffMax = 10 * time.Millisecond, 500 * time.Millisecond
)

// folder is a lane's place in the store.
type folder struct {
	store  store.Store
	number int
}

func (f folder) dir() string { return root + "/" + strconv.Itoa(f.number) }

func (f folder) path(name string) string { return f.dir() + "/" + name }

func (f folder) damaged(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", f.store.Location(f.path(name)), errDamaged, fmt.Sprintf(format, args...))
}

// advise adds the way out to an error that is damage.
func (f folder) advise(err error) error {
	if !errors.Is(err, errDamaged) {
		return err
	}
	return fmt.Errorf("%w; nothing was discarded: copy the object's last good version over it, from the bucket's versions or a backup; "+
		"or stop all servers and move %s away to give up the lane's pending records and state",
		err, f.store.Location(f.dir()))
}

// backOff waits after so many failures, and reports whether ctx still stands.
func backOff(ctx context.Context, failures int) bool {
	wait := min(backoffFirst<<min(failures-1, 10), backoffMax)
	timer := time.NewTimer(wait/2 + rand.N(wait/2))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// persist repeats a request a few times. A missing object and a seal are answers.
func persist(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := request()
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrSealed) || attempt == attemptsMax || !backOff(ctx, attempt) {
			return err
		}
	}
}

// readBack finds out what has become of a put that failed: it may have landed all the same,
// or an earlier attempt has. It returns the other object that has the name, if one has.
// After an error the outcome is still unknown, and the same data may be put again.
func (f folder) readBack(ctx context.Context, name string, data []byte, putErr error) (other []byte, err error) {
	found, err := f.get(ctx, name, int64(len(data)))
	if err != nil {
		return nil, errors.New(putErr.Error()) // It must not pass for an answer.
	}
	if err := f.store.Settle(ctx, f.path(name)); err != nil {
		return nil, errors.New(err.Error())
	}
	if bytes.Equal(found, data) {
		return nil, nil
	}
	return append([]byte{}, found...), nil
}

// put creates an object, with a few attempts, or returns the other that has its name.
func (f folder) put(ctx context.Context, name string, data []byte) (other []byte, err error) {
	err = persist(ctx, func() (err error) {
		if err = f.store.PutIfAbsent(ctx, f.path(name), data); err != nil {
			other, err = f.readBack(ctx, name, data, err)
		}
		return err
	})
	return other, err
}

// putOwn puts an object whose name no other server uses.
func (f folder) putOwn(ctx context.Context, name string, data []byte) error {
	other, err := f.put(ctx, name, data)
	if other != nil {
		return f.damaged(name, "another program has written it")
	}
	return err
}

// get returns an object that is expected to have about the given size.
func (f folder) get(ctx context.Context, name string, sizeBytes int64) ([]byte, error) {
	if sizeBytes <= store.GetBytesMax {
		return f.store.Get(ctx, f.path(name))
	}
	r, err := f.store.Open(ctx, f.path(name))
	if err != nil {
		return nil, err
	}
	data := make([]byte, r.Size())
	_, err = io.ReadFull(io.NewSectionReader(r, 0, r.Size()), data)
	return data, errors.Join(err, r.Close())
}

// read returns an object that must exist, and be the one that its name says.
func (f folder) read(ctx context.Context, name string, sizeBytes int64) (object, error) {
	var data []byte
	err := persist(ctx, func() (err error) { data, err = f.get(ctx, name, sizeBytes); return err })
	if errors.Is(err, fs.ErrNotExist) {
		return object{}, f.damaged(name, "it is missing")
	} else if err != nil {
		return object{}, err
	}
	return f.parse(name, data)
}

func (f folder) parse(name string, data []byte) (object, error) {
	o, err := parseObject(data)
	if err != nil {
		return o, fmt.Errorf("%s: %w", f.store.Location(f.path(name)), err)
	}
	if o.lane != f.number || o.name() != name {
		return o, f.damaged(name, "it holds another object's content")
	}
	return o, nil
}

// name returns where the object belongs, or nothing if it is malformed.
func (o object) name() string {
	switch o.kind {
	case kindID:
		return idName
	case kindClaim:
		return claimName(o.epoch)
	case kindPart:
		return partName(o.epoch, o.number, o.durable)
	case kindFloor:
		if s, ok := parseFloor(o); ok {
			return floorName(s.from, s.serial)
		}
	case kindOpening:
		if _, ok := parseOpening(o.body); ok && o.number == 0 {
			return segmentName(o.position)
		}
	case kindSegment, kindSeal:
		if o.number > 0 || o.kind == kindSeal {
			return segmentName(o.position)
		}
	}
	return ""
}

// newest returns the last of the claims or of the floors, or nothing.
func (f folder) newest(ctx context.Context, dir string) (name string, err error) {
	var names []string
	err = persist(ctx, func() (err error) { names, err = f.store.List(ctx, f.path(dir), ""); return err })
	for _, base := range names {
		if k, _, _ := parseName(dir + "/" + base); k != 0 {
			name = dir + "/" + base
		}
	}
	return name, err
}

func (f folder) newestEpoch(ctx context.Context) (int64, error) {
	name, err := f.newest(ctx, claimsName)
	_, p, _ := parseName(name)
	return p.epoch, err
}
