package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"lakeward/internal/store"
)

const (
	reservedFolder = "_lakeward"
	logFolder      = reservedFolder + "/definitions"
	// formatVersion 2 added configs, deletions and revisions, and 3 locations.
	formatVersion = 3
)

// object is one object of the log.
type object struct {
	Version int     `json:"version"`
	Topics  []Topic `json:"topics"`
}

// lakeLog is the topics' log in the lake, as far as it has been read.
type lakeLog struct {
	sequence
	topics map[string]Topic // by folded name
}

func newLakeLog(lake store.Store) lakeLog {
	return lakeLog{sequence: sequence{store: lake, folder: logFolder}}
}

func (l *lakeLog) catchUp(ctx context.Context) error {
	return l.read(ctx, func() { l.topics = nil }, l.replay)
}

// replay applies an object. Each definition in it is whole, so none depends on
// an earlier object.
func (l *lakeLog) replay(number uint64, data []byte) error {
	var c object
	err := json.Unmarshal(data, &c)
	if c.Version > formatVersion {
		return fmt.Errorf("%s has format version %d and this build reads up to %d; run a newer Lakeward", l.location(number), c.Version, formatVersion)
	}
	for _, t := range c.Topics {
		err = errors.Join(err, t.check())
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; delete it, and the server writes the topics that it knows again", l.location(number), err)
	}
	if l.topics == nil {
		l.topics = map[string]Topic{}
	}
	for _, t := range c.Topics {
		l.topics[fold(t.Name)] = l.topics[fold(t.Name)].merge(t)
	}
	return nil
}

// append fails with fs.ErrExist if another writer was first. After any error,
// catchUp finds out what happened.
func (l *lakeLog) append(ctx context.Context, topics []Topic) error {
	version := 1 // Older builds can share the lake until something new is used.
	if slices.ContainsFunc(topics, func(t Topic) bool { return t.Revision > 0 }) {
		version = 2
	}
	if slices.ContainsFunc(topics, func(t Topic) bool { return t.Location != "" }) {
		version = formatVersion
	}
	data, err := json.Marshal(object{Version: version, Topics: topics})
	if err != nil {
		return err
	}
	return l.put(ctx, data, l.replay)
}
