package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"lakeward/broker"
	"lakeward/internal/delta"
)

// row is a row of a table or of its rejected table.
type row struct {
	N       *int64   `parquet:"n,optional"`
	W       *float64 `parquet:"w,optional"`
	V       *string  `parquet:"v,optional"`
	Rescued *string  `parquet:"_rescued,optional"`
	Text    *string  `parquet:"_text,optional"`
	Value   *string  `parquet:"value,optional"`
	Meta    struct {
		Stream     string `parquet:"stream,optional"`
		Client     string `parquet:"client,optional"`
		Lane       int32  `parquet:"lane,optional"`
		Offset     int64  `parquet:"offset,optional"`
		IngestedAt int64  `parquet:"ingested_at,optional,timestamp(microsecond)"`
		Key        string `parquet:"key,optional"`
	} `parquet:"_meta,optional"`
	// File is the one that it was read from. Each commit has one for each partition.
	File string `parquet:"-"`
}

// holds says whether each value is in its column or in _rescued, and not in both.
func (r row) holds(sent record) bool {
	var rescued []string
	if r.W == nil {
		rescued = append(rescued, fmt.Sprintf(`"/w":%v`, sent.w))
	} else if *r.W != sent.w {
		return false
	}
	if r.V == nil && sent.v != "" {
		rescued = append(rescued, `"/v":`+sent.v)
	} else if r.V != nil && *r.V != strings.Trim(sent.v, `"`) {
		return false
	}
	if rescued == nil {
		return r.Rescued == nil
	}
	return r.Rescued != nil && *r.Rescued == "{"+strings.Join(rescued, ",")+"}"
}

// compare is the promised order. It does not tell lanes apart.
func (r row) compare(other row) int {
	return cmp.Or(cmp.Compare(r.Meta.IngestedAt, other.Meta.IngestedAt), cmp.Compare(r.Meta.Offset, other.Meta.Offset))
}

// checkTypes checks that a file was written for the table's types. The checker's
// reader would convert them, and others would fail.
func checkTypes(file *parquet.Schema, schema *delta.Type) error {
	kinds := map[delta.Kind]parquet.Kind{delta.Boolean: parquet.Boolean, delta.Long: parquet.Int64, delta.Double: parquet.Double, delta.String: parquet.ByteArray}
	for _, field := range schema.Fields {
		want, known := kinds[field.Type.Kind]
		if column, ok := file.Lookup(field.Name); known && ok && column.Node.Type().Kind() != want {
			return fmt.Errorf("the column %s is %v, and is stored as %v", field.Name, field.Type, column.Node.Type())
		}
	}
	return nil
}

func (r *run) readTable(dir string) ([]row, error) {
	ctx, lake := context.Background(), r.directLake()
	table, err := delta.Open(ctx, lake, dir)
	if err != nil || table.Version() < 0 {
		return nil, err
	}
	files, err := table.Files(ctx)
	if err != nil {
		return nil, err
	}
	var all []row
	for _, file := range files {
		name := dir + "/" + file.Path
		data, err := lake.Get(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("lost: %w", err)
		}
		decoded, err := r.decode(name, data)
		if err != nil {
			return nil, err
		}
		if err := checkTypes(decoded.schema, table.Schema()); err != nil {
			return nil, fmt.Errorf("changed: %s: %w", name, err)
		}
		all = append(all, decoded.rows...)
	}
	return all, nil
}

type decodedFile struct {
	data   []byte
	schema *parquet.Schema
	rows   []row
}

// decode reads each file once, since a pool's tables are read until they are complete.
func (r *run) decode(name string, data []byte) (decodedFile, error) {
	if known, ok := r.decoded[name]; ok && bytes.Equal(known.data, data) {
		return known, nil
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return decodedFile{}, fmt.Errorf("lost: %s: %w", name, err)
	}
	rows := make([]row, file.NumRows())
	reader := parquet.NewGenericReader[row](file)
	defer func() { _ = reader.Close() }()
	if n, err := reader.Read(rows); n < len(rows) {
		return decodedFile{}, fmt.Errorf("lost: %s has %d of its %d rows: %w", name, n, len(rows), err)
	}
	for i, row := range rows {
		// A repair adds the records that it sends again at the end.
		if i > 0 && !r.heals && !r.mergesAcrossClocks && row.Meta.Lane == rows[i-1].Meta.Lane && row.Meta.Offset < rows[i-1].Meta.Offset && len(r.transactors) == 0 {
			return decodedFile{}, fmt.Errorf("reordered: %s has offset %d after %d", name, row.Meta.Offset, rows[i-1].Meta.Offset)
		}
		rows[i].File = name
	}
	if r.decoded == nil {
		r.decoded = map[string]decodedFile{}
	}
	r.decoded[name] = decodedFile{data, file.Schema(), rows}
	return r.decoded[name], nil
}

// readTopic returns a topic's rows and rejected rows, in the promised order, but
// with each batch in one piece where lanes have the same time.
func (r *run) readTopic(topic string) ([]row, error) {
	rows, err := r.readTable(topic)
	rejected, rejectedErr := r.readTable(topic + "~rejected")
	rows = append(rows, rejected...)
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Meta.IngestedAt, b.Meta.IngestedAt), cmp.Compare(a.Meta.Lane, b.Meta.Lane), cmp.Compare(a.Meta.Offset, b.Meta.Offset))
	})
	return rows, errors.Join(err, rejectedErr)
}

// check states the promises. Each error starts with the one that was broken.
func (r *run) check() error {
	sends := map[string]*send{}
	producers := slices.Clone(r.producers)
	for _, t := range r.transactors {
		if producers = append(producers, t.producer); len(t.planned) > 0 && t.fatal == nil {
			return fmt.Errorf("blocked: %s has %d transactions left, and is at the step %s", t.name, len(t.planned), t.step)
		}
	}
	for _, p := range producers {
		if p.fatal != nil {
			return fmt.Errorf("lost: the broker forgot what %s has sent: %w", p.name, p.fatal)
		}
		if len(p.waiting) > 0 {
			return fmt.Errorf("blocked: %s has %d batches that are never acknowledged; last: %w", p.name, len(p.waiting), p.sends[len(p.sends)-1].result.Err)
		}
		for _, s := range p.sends {
			sends[s.name] = s
		}
	}
	for _, topic := range r.topics {
		rows, err := r.readTopic(topic)
		if err == nil {
			err = cmp.Or(checkOffsets(rows, len(r.transactors) == 0), checkTopic(topic, rows, sends), checkTransactions(rows, sends, r.heals))
		}
		for _, c := range r.consumers {
			if err == nil && c.topic == topic {
				if err = cmp.Or(c.fatal, c.check(rows, sends, r.retainsAll)); err != nil {
					err = fmt.Errorf("%w (consumer %s, read committed: %v)", err, c.name, c.committed)
				}
			}
		}
		if err != nil {
			return fmt.Errorf("%w (topic %s)", err, topic)
		}
	}
	return nil
}

// checkOffsets checks that each lane reaches the tables exactly once, and that its
// time never runs backwards. Only transactions leave offsets without a row.
func checkOffsets(rows []row, dense bool) error {
	next := map[int32]int64{}
	var gap error
	for _, row := range rows {
		lane, offset := row.Meta.Lane, row.Meta.Offset
		switch {
		case offset == next[lane]-1:
			return fmt.Errorf("doubled: offset %d of lane %d", offset, lane)
		case offset < next[lane]:
			return fmt.Errorf("reordered: offset %d of lane %d was ingested before %d", next[lane]-1, lane, offset)
		case offset > next[lane] && dense && gap == nil:
			gap = fmt.Errorf("lost: offset %d of lane %d", next[lane], lane)
		}
		next[lane] = offset + 1
	}
	return gap
}

// checkTransactions checks that a table gets a transaction in one commit, and only if it was committed.
func checkTransactions(rows []row, sends map[string]*send, resends bool) error {
	type part struct {
		*transaction
		folder string
	}
	files := map[part]string{}
	for _, row := range rows {
		s := sends[row.Meta.Client]
		if s == nil || s.batch.transaction == nil {
			continue
		}
		p := part{s.batch.transaction, path.Dir(row.File)}
		switch {
		case !p.committed:
			return fmt.Errorf("invented: %s is from a transaction that was not committed (plan: %s)", row.Meta.Key, p.plan)
		case resends && row.Text != nil: // A repair may have brought it from the rejected table.
			continue
		case files[p] != "" && files[p] != row.File:
			return fmt.Errorf("split: the transaction of %s is in %s and %s", row.Meta.Key, files[p], row.File)
		}
		files[p] = row.File
	}
	return nil
}

func checkTopic(topic string, rows []row, sends map[string]*send) error {
	offsets := map[*batch][]int64{}
	lastOfStream, lastOfProducer := map[string]*send{}, map[*producer]*batch{}
	stored, lastRow := map[*send]bool{}, map[*producer]row{}
	for rest := rows; len(rest) > 0; {
		meta := rest[0].Meta
		s := sends[meta.Client]
		if s == nil || s.batch.topic != topic {
			return fmt.Errorf("invented: offset %d from %q", meta.Offset, meta.Client)
		}
		if err := checkBatch(rest, s.batch); err != nil {
			return err
		}
		before, earlier := lastOfStream[meta.Stream], lastOfProducer[s.producer]
		switch {
		case !s.acknowledged() && !errors.Is(s.result.Err, broker.ErrOutcomeUnknown):
			return fmt.Errorf("invented: %s was stored after the refusal %w", s.name, s.result.Err)
		case stored[s], s.producer.storesOnce() && offsets[s.batch] != nil:
			return fmt.Errorf("doubled: %s at offsets %d and %d", meta.Key, offsets[s.batch], meta.Offset)
		case before != nil && (before.producer != s.producer || before.stream != s.stream):
			return fmt.Errorf("reordered: %s and %s share a stream id", before.name, s.name)
		case before != nil && before.place > s.place:
			return fmt.Errorf("reordered: %s follows %s in their stream", s.name, before.name)
		case s.producer.keepsOrder() && earlier != nil && earlier.place > s.batch.place:
			return fmt.Errorf("reordered: %s follows %s", meta.Key, earlier.records[0].key)
		case s.producer.keepsOrder() && earlier != nil && lastRow[s.producer].compare(rest[0]) >= 0:
			return fmt.Errorf("reordered: %s does not sort after %s", meta.Key, earlier.records[0].key)
		}
		lastRow[s.producer] = rest[len(s.batch.records)-1]
		stored[s], lastOfStream[meta.Stream], lastOfProducer[s.producer] = true, s, s.batch
		offsets[s.batch], rest = append(offsets[s.batch], meta.Offset), rest[len(s.batch.records):]
	}

	// What was acknowledged is there, at the offset that the producer was told.
	for _, s := range sends {
		at := offsets[s.batch]
		if kept := s.batch.transaction == nil || s.batch.transaction.committed; kept && s.batch.topic == topic && s.acknowledged() && (at == nil || s.result.Err == nil && !slices.Contains(at, s.result.Offset)) {
			return fmt.Errorf("lost: %s was acknowledged at offset %d, and is at %d", s.name, s.result.Offset, at)
		}
		if s.batch.vouched && s.batch.topic == topic && at == nil {
			return fmt.Errorf("lost: the stream of %s was resumed beyond it", s.name)
		}
	}
	return nil
}

// checkBatch checks that rows start with a whole batch, each value in its place.
func checkBatch(rows []row, b *batch) error {
	for i, sent := range b.records {
		if i == len(rows) || rows[i].Meta.Key != sent.key {
			return fmt.Errorf("lost: %s is missing from its batch", sent.key)
		}
		row := rows[i]
		asText := row.Text != nil && *row.Text == sent.value
		asJSON := !sent.broken && row.N != nil && *row.N == sent.n && row.holds(sent)
		rejected := sent.broken && row.Value != nil && *row.Value == sent.value
		if !asText && !asJSON && !rejected {
			return fmt.Errorf("changed: %s at offset %d is not %.40s", sent.key, row.Meta.Offset, sent.value)
		}
	}
	return nil
}
