package lakewriter

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"lakeward/internal/cores"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
	"lakeward/wal"
)

const promisePrefix = "c/"

// contracts has a contract for each topic of one log. The zero value is ready for use.
type contracts struct {
	mu      sync.Mutex
	byTopic map[string]*contract
	// judges bounds the batches that are being decoded for a verdict.
	judges gate
}

// of does no I/O.
func (cs *contracts) of(a *attachment, topic string) *contract {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byTopic == nil {
		cs.byTopic, cs.judges = map[string]*contract{}, make(gate, cores.Count())
	}
	if cs.byTopic[topic] == nil {
		cs.byTopic[topic] = &contract{log: a.log, topic: topic, logger: a.writer.options.Logger, reading: make(gate, 1)}
	}
	return cs.byTopic[topic]
}

// contract keeps the verdicts on a topic's batches true until they are committed.
//
// A batch that needs new columns is accepted only once those are promised. Later
// batches are judged by the table's columns and the promised ones, and the table takes
// the promised ones in place of inferring its own. A promise is in the WAL ahead of its
// batch, and stays there until the table has its columns.
//
// mu is taken before the WAL's sequencer, never after.
type contract struct {
	log    *wal.Log
	topic  string
	logger *slog.Logger
	// reading is held while a judge reads the table.
	reading gate

	mu       sync.Mutex
	loaded   bool
	promised *delta.Type
	// schema and layout are the table's as last seen. Sightings counts those, and
	// looked is the time of the last one or of the last attempt.
	schema    *delta.Type
	layout    delta.Layout
	sightings int
	looked    time.Time
	// terms is nil until a judge needs them, and again when what they rest on changes.
	terms *terms
}

func (c *contract) key() []byte { return []byte(promisePrefix + c.topic + "/") }

// lock also reads the promise that an earlier run has left.
func (c *contract) lock() {
	if c.mu.Lock(); c.loaded {
		return
	}
	c.loaded = true
	if err := c.log.State(c.key(), func(_, value []byte) (err error) {
		c.promised, err = delta.ParseSchema(string(value))
		return err
	}); err != nil {
		c.logger.Warn("the columns promised to accepted batches cannot be read from the WAL, so they are inferred again", "table", c.topic, "reason", err)
	}
}

// saw notes a table that has just been read or committed to.
func (c *contract) saw(table *delta.Table) {
	c.lock()
	defer c.mu.Unlock()
	c.see(table)
}

func (c *contract) see(table *delta.Table) {
	schema, layout := table.Schema(), decodingLayout(table)
	same := schema == c.schema || schema != nil && c.schema != nil && schema.Equal(c.schema) && delta.SameRules(schema, c.schema)
	if !same || !sameLayout(layout, c.layout) {
		c.terms = nil
	}
	c.schema, c.layout, c.looked = schema, layout, time.Now()
	c.sightings++
	if c.promised != nil && schema != nil && withColumnsOf(schema, c.promised) == schema {
		c.promised = nil
		c.log.Append(func(tx *wal.Tx) { tx.Delete(c.key()) })
	}
}

// adopt returns a schema with the promised columns, or the same pointer if it has them.
// Called after a range is cut, it covers all of the range's batches.
func (c *contract) adopt(schema *delta.Type) *delta.Type {
	c.lock()
	defer c.mu.Unlock()
	return withColumnsOf(schema, c.promised)
}

// promise replaces the terms with ones that have more columns, unless they have changed.
// Nobody waits for the append: the batch follows it in the same log.
func (c *contract) promise(old, grown *terms) (made bool, err error) {
	text, err := grown.schema.MarshalJSON()
	c.lock()
	defer c.mu.Unlock()
	if err != nil || c.terms != old {
		return false, err
	}
	c.promised, c.terms = grown.schema, grown
	c.log.Append(func(tx *wal.Tx) { tx.Set(c.key(), text) })
	return true, nil
}

// withColumnsOf returns t with the fields of other that it lacks, at any depth, or the
// same pointer if there are none. Where both have a field, t's type stands.
func withColumnsOf(t, other *delta.Type) *delta.Type { return mergeColumns(t, other, true) }

func mergeColumns(t, other *delta.Type, root bool) *delta.Type {
	if other == nil || other == t || other.Kind != t.Kind || t.Kind != delta.Struct && t.Element == nil {
		return t
	}
	merged := *t
	if t.Kind != delta.Struct {
		if merged.Element = mergeColumns(t.Element, other.Element, false); merged.Element == t.Element {
			return t
		}
		return &merged
	}
	// One column's name can be another's key, so the two are never compared.
	type key struct {
		folded    string
		recordKey bool
	}
	keyOf := func(f delta.Field) key { return key{naming.Fold(naming.Key(f)), naming.HoldsRecordKey(f)} }
	byName, byKey := make(map[string]int, len(t.Fields)), make(map[key]int, len(t.Fields))
	for i, f := range t.Fields {
		byName[naming.Fold(f.Name)], byKey[keyOf(f)] = i, i
	}
	merged.Fields = slices.Clone(t.Fields)
	var added []delta.Field
	changed := false
	for _, f := range other.Fields {
		i, has := byName[naming.Fold(f.Name)]
		if !has {
			i, has = byKey[keyOf(f)]
		}
		if !has {
			f.Nullable, changed = true, true
			added = append(added, f)
		} else if grown := mergeColumns(t.Fields[i].Type, f.Type, false); grown != t.Fields[i].Type {
			merged.Fields[i].Type, changed = grown, true
		}
	}
	if !changed {
		return t
	}
	// System columns that end a table stay at its end.
	at := len(t.Fields)
	for root && at > 0 && naming.IsSystem(t.Fields[at-1].Name) {
		at--
	}
	merged.Fields = slices.Insert(merged.Fields, at, added...)
	return &merged
}
