package mqtt

import (
	"context"
	"slices"
	"sync"
	"time"

	"lakeward/broker"
	"lakeward/internal/entry"
	"lakeward/internal/recycle"
	"lakeward/protocol/mqtt/internal/packet"
)

const (
	gatheredBytesMax  = 512 << 10
	gatheredTablesMax = 32
	chunkBytesMax     = 64 << 10
	// messageBytes is what a message takes besides its data, once as a message and once as a record.
	messageBytes = 128
	// releasesMax bounds what is gathered without a lease.
	releasesMax = 256
)

var (
	chunks     recycle.Buffers
	gatherings = sync.Pool{New: func() any { return new(gathering) }}
)

// gathering is the messages that are stored in one request, with a batch for
// each table. They are kept apart from their batches, so that the others can be
// stored if some are refused. The lease covers both copies.
type gathering struct {
	messages []message
	tables   []string
	releases int

	lease       *broker.Lease
	chunks      []*[]byte
	chunksBytes int
	// spare is the rest of the last chunk, of which room is not yet spoken for.
	spare []byte
	room  int

	builders [gatheredTablesMax]entry.Builder
	batches  []broker.Batch
	headers  []entry.RecordHeader
}

func newGathering() *gathering { return gatherings.Get().(*gathering) }

func (g *gathering) free() {
	g.lease.Release()
	for _, chunk := range g.chunks {
		chunks.Put(chunk)
	}
	g.releaseBatches()
	g.cut(0)
	clear(g.chunks)
	*g = gathering{messages: g.messages, tables: g.tables[:0], chunks: g.chunks[:0], batches: g.batches[:0]}
	gatherings.Put(g)
}

// reserve waits for the principal's rate, and for the memory to hold the first message once.
func (g *gathering) reserve(ctx context.Context, stream *broker.Stream, deadline time.Time, size int) (err error) {
	g.lease, err = stream.Reserve(ctx, deadline, size)
	return err
}

// extend waits for the memory of the first message's record.
func (g *gathering) extend(ctx context.Context, deadline time.Time) error {
	return g.lease.Extend(ctx, deadline, g.chunksBytes+2*messageBytes)
}

// start waits for all that the first message needs.
func (g *gathering) start(ctx context.Context, stream *broker.Stream, deadline time.Time, size int) error {
	if err := g.reserve(ctx, stream, deadline, size); err != nil {
		return err
	}
	g.newChunk(size)
	g.room -= size
	return g.extend(ctx, deadline)
}

// makeRoom reports whether a further message can join, which never waits.
func (g *gathering) makeRoom(ctx context.Context, stream *broker.Stream, size int, table string) bool {
	if g.lease == nil || len(g.tables) == gatheredTablesMax && !slices.Contains(g.tables, table) {
		return false
	}
	if size+messageBytes > g.room {
		next := recycle.Rounded(max(size+messageBytes, min(g.chunksBytes, chunkBytesMax)))
		if g.chunksBytes+next > gatheredBytesMax || g.lease.Grow(2*next) != nil {
			return false
		}
		g.newChunk(next)
	}
	g.room -= size + messageBytes
	return stream.Principal().Throttle(ctx, time.Time{}, size) == nil
}

func (g *gathering) newChunk(size int) []byte {
	chunk := chunks.Get(size)
	g.chunks, g.spare, g.room = append(g.chunks, chunk), (*chunk)[:0], cap(*chunk)
	g.chunksBytes += g.room
	return g.spare
}

// keep copies data for which room was made.
func (g *gathering) keep(data []byte) []byte {
	kept := append(g.spare, data...) //nolint:gocritic // The copy lies in the spare part, which then moves past it.
	g.spare = kept[len(kept):]
	return kept
}

func (g *gathering) add(m message, table string) {
	if m.batch = int32(slices.Index(g.tables, table)); m.batch < 0 {
		m.batch, g.tables = int32(len(g.tables)), append(g.tables, table)
	}
	g.messages = append(g.messages, m)
}

func (g *gathering) takesRelease() bool { return g.releases < releasesMax }

func (g *gathering) addRelease(id uint16) {
	g.messages = append(g.messages, message{answer: packet.PUBCOMP, id: id})
	g.releases++
}

// build returns a batch for each table that has records, in the order of tables.
func (g *gathering) build() []broker.Batch {
	g.releaseBatches()
	var sizes [gatheredTablesMax]int
	for i := range g.messages {
		if m := &g.messages[i]; m.isRecord() {
			sizes[m.batch] += m.dataBytes() + messageBytes
		}
	}
	for i := range g.messages {
		if m := &g.messages[i]; m.isRecord() {
			builder := &g.builders[m.batch]
			if m.record = int32(builder.Count()); m.record == 0 {
				builder.Grow(entry.BatchBytes(0, sizes[m.batch]))
			}
			g.headers = m.addTo(builder, g.headers)
		}
	}
	for i, table := range g.tables {
		if data := g.builders[i].Batch(); data != nil {
			g.batches = append(g.batches, broker.Batch{Topic: table, Data: data})
		}
	}
	return g.batches
}

func (g *gathering) releaseBatches() {
	for i := range g.tables {
		g.builders[i].Release()
	}
	clear(g.batches)
	g.batches = g.batches[:0]
}

// cut drops the messages from an index on.
func (g *gathering) cut(index int) {
	clear(g.messages[index:])
	g.messages = g.messages[:index]
}
