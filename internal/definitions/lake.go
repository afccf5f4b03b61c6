package definitions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/store"
)

const (
	reservedFolder = "_lakeward"
	logFolder      = reservedFolder + "/definitions"
	// formatVersion 2 added configs, deletions and revisions.
	formatVersion = 2
)

// object is one object of the log.
type object struct {
	Version int     `json:"version"`
	Topics  []Topic `json:"topics"`
}

// lakeLog is the log in the lake, as far as it has been read.
type lakeLog struct {
	store  store.Store
	topics map[string]Topic // by folded name
	next   uint64
	// newest is the content of object next-1. Its random ids tell this lake
	// from one that has taken its place.
	newest []byte
}

func baseName(number uint64) string { return fmt.Sprintf("%020d.json", number) }

func objectName(number uint64) string { return logFolder + "/" + baseName(number) }

// catchUp reads what is new, or everything if the lake is no longer the same.
func (l *lakeLog) catchUp(ctx context.Context) error {
	after := ""
	if l.next > 0 {
		data, err := l.store.Get(ctx, objectName(l.next-1))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if bytes.Equal(data, l.newest) {
			after = baseName(l.next - 1)
		} else {
			*l = lakeLog{store: l.store}
		}
	}
	names, err := l.store.List(ctx, logFolder, after)
	if err != nil {
		return err
	}
	for i, name := range names {
		number, err := strconv.ParseUint(strings.TrimSuffix(name, ".json"), 10, 63)
		if err != nil || name != baseName(number) {
			continue
		}
		data, err := l.store.Get(ctx, objectName(number))
		if err != nil {
			return err
		}
		// Its writer may have died before the newest object was durable. A
		// lake that cannot do this is unwritable, which the next put reports.
		if i == len(names)-1 {
			_ = l.store.Settle(ctx, objectName(number))
		}
		if err := l.replay(number, data); err != nil {
			return err
		}
	}
	return nil
}

// replay applies an object. Each definition in it is whole, so none depends on
// an earlier object.
func (l *lakeLog) replay(number uint64, data []byte) error {
	var c object
	err := json.Unmarshal(data, &c)
	if c.Version > formatVersion {
		return fmt.Errorf("%s has format version %d and this build reads up to %d; run a newer Lakeward", l.store.Location(objectName(number)), c.Version, formatVersion)
	}
	for _, t := range c.Topics {
		err = errors.Join(err, t.check())
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; delete it, and the server writes the topics that it knows again", l.store.Location(objectName(number)), err)
	}
	if l.topics == nil {
		l.topics = map[string]Topic{}
	}
	for _, t := range c.Topics {
		l.topics[fold(t.Name)] = l.topics[fold(t.Name)].merge(t)
	}
	l.next, l.newest = number+1, data
	return nil
}

// append fails with fs.ErrExist if another writer was first. After any error,
// catchUp finds out what happened.
func (l *lakeLog) append(ctx context.Context, topics []Topic) error {
	version := 1 // Older builds can share the lake until something new is used.
	if slices.ContainsFunc(topics, func(t Topic) bool { return t.Revision > 0 }) {
		version = formatVersion
	}
	data, err := json.Marshal(object{Version: version, Topics: topics})
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if err := l.store.PutIfAbsent(ctx, objectName(l.next), data); err != nil {
		return err
	}
	return l.replay(l.next, data)
}
