package node

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/store"
	"lakeward/internal/store/location"
	"lakeward/internal/store/object"
)

// silentBucket answers no put.
type silentBucket struct {
	object.Bucket
	asked, timedOut atomic.Bool
}

const silentTimeout = 10 * time.Second

func (b *silentBucket) Put(ctx context.Context, _ string, _ *io.SectionReader, _ bool) error {
	began := time.Now()
	b.asked.Store(true)
	<-ctx.Done()
	if time.Since(began) > silentTimeout-time.Second {
		b.timedOut.Store(true)
	}
	return ctx.Err()
}

// filesElsewhere streams its files to another store.
type filesElsewhere struct {
	store.Store
	files store.Store
}

func (s filesElsewhere) Create(ctx context.Context, name string) (store.Writer, error) {
	return s.files.Create(ctx, name)
}

func TestALostLaneDoesNotWaitForAnUploadToTimeOut(t *testing.T) {
	t.Parallel()
	shared, bucket := vfs.NewMem(), &silentBucket{}
	place, err := location.Parse("s3://silent/lake")
	must(t, err)
	files := object.NewShared(object.Options{Timeout: silentTimeout, MemoryBytes: 16 << 20, SpoolDir: t.TempDir()}).
		Open(place, func(context.Context) (object.Bucket, error) { return bucket, nil })
	o := inLake(t, shared, nil)
	o.Store = func(lake string) store.Store { return filesElsewhere{store.Local(shared, lake), files} }
	n, _, _ := run(t, settings(t, "--durability=lake"), o)
	produce(t, n, 1)
	await(t, "the upload", bucket.asked.Load)

	lost := n.term.Load()
	lost.log.Fail(errors.New("the lake is out of reach"))
	await(t, "the next term", func() bool { return n.term.Load() != lost && n.Ready() == nil })
	if bucket.timedOut.Load() {
		t.Error("the term waited for the store's time-out")
	}
	n.Abort()
}
