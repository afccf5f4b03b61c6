package auth

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	lockPatience      = 5 * time.Second
	lockRetryInterval = 10 * time.Millisecond
)

// EditUsers changes a users file, or creates it. A reader sees the old file or
// the new one, and of two edits at once neither is lost.
func EditUsers(path string, edit func(*Users) error) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The next version is also the lock, which renaming it releases.
	next, err := createExclusive(path + ".lock")
	if err != nil {
		return err
	}
	data, err := edited(path, edit)
	if err == nil {
		_, err = next.Write(data)
	}
	if err == nil {
		err = errors.Join(keepOwner(next, path), next.Sync())
	}
	if err = errors.Join(err, next.Close()); err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(next.Name()))
	}
	return syncFolder(filepath.Dir(path))
}

func createExclusive(path string) (*os.File, error) {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(lockRetryInterval) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		switch {
		case err == nil:
			return file, nil
		case !errors.Is(err, fs.ErrExist):
			return nil, fmt.Errorf("users file: %w; its folder must exist and be writable", err)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%s exists; if no other 'lakeward user' is running, delete it", path)
		}
	}
}

func edited(path string, edit func(*Users) error) ([]byte, error) {
	users, err := ReadUsers(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoUsers) {
		users, err = &Users{}, nil
	}
	if err != nil {
		return nil, err
	}
	if users.DecoyKey == "" {
		users.DecoyKey = rand.Text()
	}
	if err := edit(users); err != nil {
		return nil, err
	}
	if err := users.check(); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(users), encoder.Close()); err != nil {
		return nil, err
	}
	if out.Len() > fileBytesMax {
		return nil, fmt.Errorf("the users file would have more than %d bytes; remove users", fileBytesMax)
	}
	return out.Bytes(), nil
}
