package faults

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/entry"
)

// inFlightMax is how many requests Kafka's producers have unanswered.
const inFlightMax = 5

type record struct {
	// w is a whole number but now and then, so its column is widened.
	w          float64
	key, value string
	// v is the JSON of a field whose type differs between producers, if there is one.
	v string
	// n is the value's field "n", unless the value is broken JSON.
	n      int64
	broken bool
}

type batch struct {
	topic    string
	records  []record
	sequence int32
	epoch    int16
	// place is its number among its producer's batches.
	place       int
	transaction *transaction
	// vouched says that a resumed stream's position, and no acknowledgement, told that it is stored.
	vouched bool
}

// send is one try at delivering a batch. Its name travels as the client id, so
// each stored row says which send it came from.
type send struct {
	name     string
	producer *producer
	batch    *batch
	// stream numbers the producer's connections, and place its sends.
	stream, place int
	ack           *broker.Ack
	// result is what the broker answered, whether or not the producer heard it.
	result broker.Result
}

// producer models a Kafka client: it pipelines batches, and after any failure
// sends all that are unanswered again on a new connection. It outlives the server.
type producer struct {
	name       string
	idempotent bool
	// keyed sends an idempotency key with each batch, and persistent resumes one gRPC stream.
	keyed, persistent bool
	// v is for its records.
	v     string
	dice  *dice
	tally *tally

	id        int64 // -1 until the broker has issued one
	epoch     int16
	sequences map[string]int32
	batches   []*batch // all, in the order in which they were made
	waiting   []*batch // those that it has no acknowledgement for
	sends     []*send
	streams   int
	// fatal is an answer that would end a real producer.
	fatal error
}

func (p *producer) keepsOrder() bool { return p.idempotent || p.persistent }
func (p *producer) storesOnce() bool { return p.keepsOrder() || p.keyed }

func (p *producer) makeBatches(topics []string, count, paddingBytes int) (made []*batch) {
	for range count {
		b := &batch{topic: pick(p.dice, topics...), place: len(p.batches)}
		for i := range 1 + p.dice.below(5) {
			r := record{key: fmt.Sprintf("%s/%d/%d", p.name, len(p.batches), i), n: int64(p.dice.below(1 << 40)), broken: p.dice.chance(10)}
			if r.w = float64(p.dice.below(100)); p.dice.chance(4) {
				r.w += 0.5
			}
			r.value = fmt.Sprintf(`{"n":%d,"shard":%d,"w":%v,"f%d":"%s"`, r.n, r.n%3, r.w, p.dice.below(2+len(p.batches)/4), strings.Repeat("x", p.dice.below(paddingBytes+1)))
			if r.v = p.v; r.v != "" {
				r.value += `,"v":` + r.v
			}
			if !r.broken {
				r.value += "}"
			}
			b.records = append(b.records, r)
		}
		p.batches, made = append(p.batches, b), append(made, b)
	}
	return made
}

// queue gives batches their places in the producer's sequence.
func (p *producer) queue(batches []*batch) {
	for _, b := range batches {
		b.sequence, b.epoch = p.sequences[b.topic], p.epoch
		p.sequences[b.topic] += int32(len(b.records))
	}
	p.waiting = append(p.waiting, batches...)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p *producer) encode(b *batch) []byte {
	var builder entry.Builder
	for _, r := range b.records {
		builder.Add(-1, []byte(r.key), []byte(r.value))
	}
	data := builder.Batch()
	if b.transaction != nil {
		data[22] |= 0x10
	}
	if p.idempotent {
		// The producer's id, epoch and sequence, then the CRC of all from the attributes on.
		binary.BigEndian.PutUint64(data[43:], uint64(p.id))
		binary.BigEndian.PutUint16(data[51:], uint16(b.epoch))
		binary.BigEndian.PutUint32(data[53:], uint32(b.sequence))
		binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], castagnoli))
	}
	return data
}

type connection struct {
	number int
	*broker.Stream
}

func (p *producer) connect(b *broker.Broker) connection {
	p.streams++
	return connection{p.streams, b.NewStream(auth.Anonymous)}
}

func (p *producer) newSend(stream int, b *batch) *send {
	s := &send{name: fmt.Sprintf("%s#%d", p.name, len(p.sends)), producer: p, batch: b, stream: stream, place: len(p.sends)}
	p.sends = append(p.sends, s)
	return s
}

func (p *producer) send(ctx context.Context, c connection, b *batch) *send {
	s := p.newSend(c.number, b)
	s.ack = c.Produce(ctx, broker.Request{
		Client:   s.name,
		Batches:  []broker.Batch{{Topic: b.topic, Data: p.encode(b)}},
		Deadline: time.Now().Add(5 * time.Millisecond),
	})
	return s
}

func (s *send) await() {
	if s.ack != nil {
		s.result, s.ack = s.ack.Wait(time.Now().Add(patience))[0], nil
	}
}

func (s *send) acknowledged() bool {
	return s.result.Err == nil || errors.Is(s.result.Err, broker.ErrAlreadyStored)
}

// run returns when every batch is acknowledged or ctx ends, or gives up on a transaction.
func (p *producer) run(ctx context.Context, b *broker.Broker, lostAcks int) (gaveUp bool) {
	if p.fatal != nil {
		return false
	}
	first := len(p.sends)
	defer func() {
		for _, s := range p.sends[first:] {
			s.await()
		}
	}()
	for p.idempotent && p.id < 0 && ctx.Err() == nil {
		p.id, _ = b.NewProducerID(ctx)
	}
	// A request can sit in an abandoned connection until after its retry.
	var straggler func()
	for len(p.waiting) > 0 && ctx.Err() == nil {
		c := p.connect(b)
		var inFlight []*send
		for window := 1 + p.dice.below(inFlightMax); len(p.waiting) > 0 && ctx.Err() == nil; {
			for len(inFlight) < min(window, len(p.waiting)) {
				inFlight = append(inFlight, p.send(ctx, c, p.waiting[len(inFlight)]))
			}
			if straggler != nil && p.dice.chance(30) {
				straggler()
				straggler = nil
			}
			if p.dice.chance(lostAcks) {
				p.tally.add("lost acknowledgement")
				if len(inFlight) < min(inFlightMax, len(p.waiting)) {
					queued := p.waiting[len(inFlight)]
					straggler = func() { p.tally.add("request on an abandoned connection"); p.send(ctx, c, queued) }
				}
				break
			}
			if inFlight[0].await(); errors.Is(inFlight[0].result.Err, broker.ErrOutOfOrder) {
				// All before it are acknowledged, so the broker has forgotten some.
				p.fatal = inFlight[0].result.Err
				return false
			} else if err := inFlight[0].result.Err; !inFlight[0].acknowledged() {
				// Transactions can fill a quota between them, until one runs out of patience.
				if inFlight[0].batch.transaction != nil && (errors.Is(err, broker.ErrFenced) || p.dice.chance(10)) {
					return true
				}
				break
			}
			inFlight, p.waiting = inFlight[1:], slices.Delete(p.waiting, 0, 1)
			if p.dice.chance(30) {
				time.Sleep(time.Duration(p.dice.below(1000)) * time.Microsecond)
			}
		}
	}
	return false
}
