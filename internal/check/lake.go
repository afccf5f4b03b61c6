package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/location"
)

// Lakes probes every lake, and reads the definitions.
func Lakes(ctx context.Context, c *config.Config, report func(Finding)) {
	for _, dir := range c.Lakes() {
		lake, existing := about{"lake", dir, report}, nearestExisting(dir)
		switch err := probe(ctx, lakes.Open(existing)); {
		case err != nil && location.IsURL(dir):
			lake.say(Problem, "%v", err)
		case err != nil:
			lake.say(Problem, "%v; give this user a writable directory on a file system with hard links, or choose another lake", err)
		case existing != dir:
			lake.say(OK, "does not exist yet, and can be created in %s", existing)
		default:
			lake.say(OK, "write, read, list, put-if-absent and delete work")
		}
	}
	subject := about{"definitions", c.Defaults.Lake, report}
	if topics, err := definitions.Count(ctx, lakes.Open(c.Defaults.Lake)); err != nil {
		subject.say(Problem, "%v", err)
	} else {
		subject.say(OK, "%s", count(int64(topics), "topic"))
	}
}

// nearestExisting leaves a URL as it is: a prefix need not be created.
func nearestExisting(dir string) string {
	for ; !location.IsURL(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return dir
}

// probe works at the top of the store, as a folder would be left behind. No
// topic can have the probe's name.
func probe(ctx context.Context, lake store.Store) (err error) {
	name, content := ".lakeward~check-"+uuid.NewString(), []byte("written by lakeward check\n")
	remove := func() error { return lake.Delete(context.WithoutCancel(ctx), name) }
	defer func() {
		if err != nil {
			_ = remove() // The first error is the one to report.
		}
	}()
	if err := lake.Put(ctx, name, content); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	if err := lake.PutIfAbsent(ctx, name, content); err != nil {
		return err
	}
	if err := lake.PutIfAbsent(ctx, name, nil); err == nil {
		return errors.New("put-if-absent replaced an object, so commits could overwrite each other")
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if data, err := lake.Get(ctx, name); err != nil {
		return err
	} else if !bytes.Equal(data, content) {
		return errors.New("an object does not read back as it was written")
	}
	if names, err := lake.List(ctx, "", ""); err != nil {
		return err
	} else if !slices.Contains(names, name) {
		return errors.New("a new object is not listed")
	}
	return remove()
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
