package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// GetBytesMax is the largest object that Get returns. Open has no limit.
const GetBytesMax = 256 << 20

// ErrNotSent is matched by the error of a put that failed before it could take effect.
var ErrNotSent = errors.New("nothing was written")

// TemporaryPrefix starts the base name of an object that List leaves out. Its dot
// hides it from Delta's readers too.
const TemporaryPrefix = ".lakeward-tmp-"

// CheckName refuses what can be no object's name, in the store at root.
func CheckName(name, root string) error {
	if name == "." || !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") {
		return fmt.Errorf("object name %q in %s: %w; use a relative name without empty, \".\" or \"..\" parts", name, root, fs.ErrInvalid)
	}
	return nil
}

// Store holds objects under slash-separated relative names. It is safe for
// concurrent use. A missing object is an error that matches fs.ErrNotExist.
// A Reader and a Writer outlive the context that they were opened with.
type Store interface {
	// Get returns a whole object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Open gives random access to an object.
	Open(ctx context.Context, name string) (Reader, error)
	// Create streams an object. It appears whole during Finish, in place of any
	// other of that name, and must not be referred to until that returns nil.
	Create(ctx context.Context, name string) (Writer, error)
	// PutIfAbsent makes a whole object appear at once, or fails with an error
	// that matches fs.ErrExist or ErrNotSent. After any other error the outcome
	// is unknown.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Put replaces an object at once.
	Put(ctx context.Context, name string, data []byte) error
	// Settle makes a visible object durable. A put that failed, or whose
	// process died, can leave an object that a power loss would still take. Where
	// that cannot be, it does not even look for the object.
	Settle(ctx context.Context, name string) error
	// List returns the sorted base names of the objects and folders directly
	// in dir that sort after the given one. A missing dir is empty.
	List(ctx context.Context, dir, after string) ([]string, error)
	// Walk visits every object at any depth below dir, in no set order, until visit
	// fails. It includes what unfinished writes left behind, but no folder that
	// is a symbolic link. A missing dir is empty.
	Walk(ctx context.Context, dir string, visit func(Object) error) error
	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, name string) error
	// Location is the absolute path or URL at which other programs find name.
	Location(name string) string
}

// Object is what a walk tells of one object.
type Object struct {
	// Name is the whole name, as Delete takes it.
	Name      string
	SizeBytes int64
	// Modified is by the store's clock.
	Modified time.Time
}

// Reader is an open object.
type Reader interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Writer is an object being written. Exactly one of Finish and Abort ends it.
type Writer interface {
	io.Writer
	// Finish makes the object durable.
	Finish() error
	// Abort removes what was written, as far as it can.
	Abort()
}
