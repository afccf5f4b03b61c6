package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/parquet"
	"lakeward/lakewriter/internal/partition"
)

const (
	// streamsMax is how many partitions get their row groups as they come. Each has an
	// open file, and on an object store an upload's buffers.
	streamsMax = 4
	// A partition with long values counts once more for each keyWeightBytes of them.
	keyWeightBytes = 256
	// indivisibleFactor times the usual number of partitions is the most for what has
	// to be committed at once.
	indivisibleFactor = 5
)

// errCrowded says that rows have more partitions than one commit takes.
var errCrowded = errors.New("the rows have more partitions than one commit takes")

// spread writes rows to one file for each partition, in their order.
//
// The first few partitions that get many rows at a time are streams: workers encode
// their row groups, which go straight to open files. An unpartitioned table is one
// stream. All other rows wait packed, in memory and beyond that in a spill, and become
// files at the end, so the number of files never depends on the number of chunks.
//
// Any goroutine may call divide. The other methods belong to one, which calls add
// in the order of the rows, and abort in any case.
type spread struct {
	table  *table
	dir    string
	schema *delta.Type
	layout delta.Layout
	scheme *partition.Scheme
	// weightMax bounds the partitions. Beyond it divide fails with errCrowded,
	// or if refusing is set, refuses the rows of any more.
	weightMax int
	refusing  bool
	files     openFiles

	// mu guards the fields down to the blank line, and each part's stream.
	mu    sync.Mutex
	byKey map[partition.Key]*part
	// parts is in order of first appearance, which is also that of a spill's runs.
	parts           []*part
	weight, streams int
	// spilling ends the choice of streams, whose earlier rows must be at hand.
	spilling bool

	memory    allowance
	heldBytes int64
	spill     *spill
	rows      *columns.Buffer
	encoder   parquet.Encoder
	// full is the finished files, which the spread owns until finish hands them over.
	full []delta.File
}

// part is one partition of a spread.
type part struct {
	key partition.Key
	// brief says that the commit is outsize already, so the file's statistics only count rows.
	brief  bool
	stream bool
	held   [][]byte
	// out is a stream's open file.
	out *output
	// spelling, if set, is how another file of the partition has its values.
	spelling partition.Values
}

// portion is consecutive rows of one partition, either encoded or packed.
type portion struct {
	part   *part
	group  *parquet.RowGroup
	pieces [][]byte
}

func (p portion) sizeBytes() (total int64) {
	if p.group != nil {
		return int64(p.group.Size())
	}
	for _, piece := range p.pieces {
		total += int64(len(piece))
	}
	return total
}

func (t *table) newSpread(dir string, schema *delta.Type, layout delta.Layout) (*spread, error) {
	scheme, err := partition.NewScheme(schema, layout)
	if err != nil {
		return nil, parkedError{err}
	}
	return &spread{
		table: t, dir: dir, schema: schema, layout: layout, scheme: scheme, weightMax: t.workers.partitionsMax(),
		files: openFiles{gate: t.gates.ranges, freed: make(chan struct{}, 1)}, memory: allowance{workers: t.workers}, byKey: map[partition.Key]*part{},
	}, nil
}

// partOf returns nil if there is no room for one more partition.
func (s *spread) partOf(key partition.Key) *part {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		weight := s.weight + 1 + len(key)/keyWeightBytes
		if weight > s.weightMax && len(s.parts) > 0 {
			return nil
		}
		s.byKey[key] = &part{key: key, brief: len(s.parts) >= s.table.workers.partitionsMax(), stream: !s.scheme.Partitioned()}
		s.parts, s.weight = append(s.parts, s.byKey[key]), weight
	}
	return s.byKey[key]
}

// streamTo reports whether a partition is a stream, which it becomes if it can.
func (s *spread) streamTo(p *part) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The range's own files are kept for its rejected records and a spill.
	if !p.stream && !s.spilling && s.streams < streamsMax && s.files.tryTake(jobFiles) {
		p.stream, s.streams = true, s.streams+1
	}
	return p.stream
}

// divide turns rows into portions, and leaves the buffer in any state. It calls refuse
// for each row that no file can take, and fails if that does.
func (s *spread) divide(b *columns.Buffer, encoder *parquet.Encoder, refuse func(row int, why error) error) ([]portion, error) {
	if b.Rows == 0 {
		return nil, nil
	}
	encode := func(p *part) (portion, error) {
		group, err := encoder.Encode(b)
		return portion{part: p, group: group}, err
	}
	if !s.scheme.Partitioned() {
		whole, err := encode(s.partOf(""))
		return []portion{whole}, err
	}
	split, parts, err := s.split(b, refuse)
	if err != nil {
		return nil, err
	}
	if len(parts) == 1 && parts[0] != nil && s.streamTo(parts[0]) {
		whole, err := encode(parts[0])
		return []portion{whole}, err
	}
	// A stream's rows are packed too, only to be taken out again, so they get memory of their own.
	split.Pack(b, func(i int) bool {
		return int64(split.Shares[i].SizeBytes) >= s.table.workers.chunkBytes/8 && s.streamTo(parts[i])
	})
	portions := make([]portion, 0, len(parts))
	for i, share := range split.Shares {
		next := portion{part: parts[i], pieces: share.Pieces}
		if share.Apart {
			b.Reset()
			for _, piece := range share.Pieces {
				b.Unpack(piece)
			}
			if next, err = encode(parts[i]); err != nil {
				return nil, err
			}
		}
		if share.Refusal == nil {
			portions = append(portions, next)
		}
	}
	return portions, nil
}

// split also returns each share's part, or nil if it is refused.
func (s *spread) split(b *columns.Buffer, refuse func(row int, why error) error) (_ partition.Split, parts []*part, _ error) {
	var surplus error
	split, whole := s.scheme.Split(b, func(share *partition.Share) bool {
		var p *part
		if share.Refusal == nil {
			p = s.partOf(share.Key)
		}
		if parts = append(parts, p); p != nil || share.Refusal != nil {
			return true
		}
		if surplus == nil {
			surplus = fmt.Errorf("its batch or transaction has more than %d partitions, which one commit cannot take; send it again with 'lakeward repair --rejected'", s.weightMax)
		}
		share.Refusal = surplus
		return s.refusing
	})
	if !whole {
		return split, nil, errCrowded
	}
	for row, i := range split.Of {
		if why := split.Shares[i].Refusal; why != nil {
			if err := refuse(row, why); err != nil {
				return split, nil, err
			}
		}
	}
	return split, parts, nil
}

// add takes the portions of the rows that follow those of its last call.
func (s *spread) add(ctx context.Context, portions []portion) error {
	for _, next := range portions {
		if next.group == nil {
			next.part.held = append(next.part.held, next.pieces...)
			s.heldBytes += next.sizeBytes() + int64(len(next.pieces))*pieceOverheadBytes
			continue
		}
		if err := s.flushStream(ctx, next.part); err != nil {
			return err
		}
		if err := s.stream(ctx, next.part, next.group); err != nil {
			return err
		}
	}
	if s.memory.cover(s.heldBytes) {
		return nil
	}
	return s.spillHeld(ctx)
}

// flushStream encodes the rows that wait for a stream.
func (s *spread) flushStream(ctx context.Context, p *part) error {
	if len(p.held) == 0 {
		return nil
	}
	last, err := s.encodeWaiting(p, nil, func(group *parquet.RowGroup) error { return s.stream(ctx, p, group) })
	if err != nil || last == nil {
		return err
	}
	return s.stream(ctx, p, last)
}

func (s *spread) stream(ctx context.Context, p *part, group *parquet.RowGroup) error {
	if p.out == nil {
		p.out = s.newOutput(p)
	}
	// A range ends at columnChunksMax, unless a transaction holds it.
	if err := p.out.append(ctx, []*parquet.RowGroup{group}); err != nil || p.out.columnChunks < 2*columnChunksMax {
		return err
	}
	return s.endFile(p)
}

func (s *spread) newOutput(p *part) *output {
	values := p.spelling
	if values == nil {
		values = s.scheme.Values(p.key)
	}
	return &output{
		table: &table{name: s.dir, store: s.table.store}, path: s.scheme.Folder(p.key) + dataFileName(),
		schema: s.schema, layout: s.layout, values: values, brief: p.brief,
	}
}

// endFile makes a part's open file durable. Any more rows go to another.
func (s *spread) endFile(p *part) error {
	if p.out == nil {
		return nil
	}
	file, err := p.out.finish()
	if file != nil {
		s.full = append(s.full, *file)
	}
	if err == nil {
		p.out = nil
	}
	return err
}

// abort removes whatever finish has not handed over.
func (s *spread) abort(ctx context.Context) {
	for _, p := range s.parts {
		if p.out != nil {
			p.out.abort()
		}
	}
	if s.spill != nil {
		s.spill.remove(ctx)
	}
	s.files.returnAll()
	s.memory.returnAll()
	discardFiles(ctx, s.table.store, s.dir, s.full)
	s.parts, s.byKey, s.spill, s.rows, s.full = nil, nil, nil, nil, nil
}
