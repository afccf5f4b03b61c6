package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/parquet-go/parquet-go"

	"lakeward/broker"
	"lakeward/internal/delta"
)

// row is a row of a table or of its rejected table.
type row struct {
	N       *int64   `parquet:"n,optional"`
	W       *float64 `parquet:"w,optional"`
	Rescued *string  `parquet:"_rescued,optional"`
	Text    *string  `parquet:"_text,optional"`
	Value   *string  `parquet:"value,optional"`
	Meta    struct {
		Stream     string `parquet:"stream,optional"`
		Client     string `parquet:"client,optional"`
		Offset     int64  `parquet:"offset,optional"`
		IngestedAt int64  `parquet:"ingested_at,optional,timestamp(microsecond)"`
		Key        string `parquet:"key,optional"`
	} `parquet:"_meta,optional"`
	// File is the one that it was read from. Each commit has one for each partition.
	File string `parquet:"-"`
}

// holds says whether the value is in its column or in _rescued, and not in both.
func (r row) holds(w float64) bool {
	if r.W != nil {
		return *r.W == w && r.Rescued == nil
	}
	return r.Rescued != nil && *r.Rescued == fmt.Sprintf(`{"/w":%v}`, w)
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
		data, err := lake.Get(ctx, dir+"/"+file.Path)
		if err != nil {
			return nil, fmt.Errorf("lost: %w", err)
		}
		rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return nil, fmt.Errorf("lost: %s: %w", file.Path, err)
		}
		for i, row := range rows {
			// A repair adds the records that it sends again at the end.
			if i > 0 && !r.heals && row.Meta.Offset < rows[i-1].Meta.Offset && len(r.transactors) == 0 {
				return nil, fmt.Errorf("reordered: %s has offset %d after %d", file.Path, row.Meta.Offset, rows[i-1].Meta.Offset)
			}
			row.File = dir + "/" + file.Path
			all = append(all, row)
		}
	}
	return all, nil
}

// readTopic returns a topic's rows and rejected rows, in the promised order.
func (r *run) readTopic(topic string) ([]row, error) {
	rows, err := r.readTable(topic)
	rejected, rejectedErr := r.readTable(topic + "~rejected")
	rows = append(rows, rejected...)
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Meta.IngestedAt, b.Meta.IngestedAt), cmp.Compare(a.Meta.Offset, b.Meta.Offset))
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

// checkOffsets checks that the WAL reaches the tables exactly once, and that time
// never runs backwards. Only transactions leave offsets without a row.
func checkOffsets(rows []row, dense bool) error {
	for i := range rows {
		switch offset := rows[i].Meta.Offset; {
		case i > 0 && offset == rows[i-1].Meta.Offset:
			return fmt.Errorf("doubled: offset %d", offset)
		case i > 0 && offset < rows[i-1].Meta.Offset:
			return fmt.Errorf("reordered: offset %d was ingested before %d", rows[i-1].Meta.Offset, offset)
		}
	}
	for i := range rows {
		if dense && rows[i].Meta.Offset != int64(i) {
			return fmt.Errorf("lost: offset %d", i)
		}
	}
	return nil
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
	stored := map[*send]bool{}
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
		case stored[s], s.producer.idempotent && offsets[s.batch] != nil:
			return fmt.Errorf("doubled: %s at offsets %d and %d", meta.Key, offsets[s.batch], meta.Offset)
		case before != nil && (before.producer != s.producer || before.stream != s.stream):
			return fmt.Errorf("reordered: %s and %s share a stream id", before.name, s.name)
		case before != nil && before.place > s.place:
			return fmt.Errorf("reordered: %s follows %s in their stream", s.name, before.name)
		case s.producer.idempotent && earlier != nil && earlier.place > s.batch.place:
			return fmt.Errorf("reordered: %s follows %s", meta.Key, earlier.records[0].key)
		}
		stored[s], lastOfStream[meta.Stream], lastOfProducer[s.producer] = true, s, s.batch
		offsets[s.batch], rest = append(offsets[s.batch], meta.Offset), rest[len(s.batch.records):]
	}

	// What was acknowledged is there, at the offset that the producer was told.
	for _, s := range sends {
		at := offsets[s.batch]
		if kept := s.batch.transaction == nil || s.batch.transaction.committed; kept && s.batch.topic == topic && s.acknowledged() && (at == nil || s.result.Err == nil && !slices.Contains(at, s.result.Offset)) {
			return fmt.Errorf("lost: %s was acknowledged at offset %d, and is at %d", s.name, s.result.Offset, at)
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
		asJSON := !sent.broken && row.N != nil && *row.N == sent.n && row.holds(sent.w)
		rejected := sent.broken && row.Value != nil && *row.Value == sent.value
		if !asText && !asJSON && !rejected {
			return fmt.Errorf("changed: %s at offset %d is not %.40s", sent.key, row.Meta.Offset, sent.value)
		}
	}
	return nil
}
