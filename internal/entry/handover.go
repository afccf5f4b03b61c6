package entry

import (
	"sync"

	"github.com/google/uuid"

	"lakeward/internal/recycle"
)

// Handover passes the batches that the broker has inflated, to check them, on
// to the table path, which would inflate them again. It is only a short cut:
// whatever it has no room for, or has dropped, is read from its entry.
//
// When it is full it keeps what it has, since the oldest batch is wanted next.
// It is safe for concurrent use. The zero value has no room, nor has nil.
type Handover struct {
	buffers recycle.Buffers

	mu                   sync.Mutex
	roomBytes, heldBytes int
	suspensions          int
	tickets              Ticket
	// Each buffer is an uncompressed batch. Age moves young to old.
	young, old map[place]*[]byte
}

// Ticket stands for a batch that has no offset yet. Zero is none.
type Ticket int64

// place is an entry, or with no stream a ticket. A stream writes to one log.
type place struct {
	stream uuid.UUID
	topic  string
	offset int64
}

func (t Ticket) place() place { return place{offset: int64(t)} }

// SetRoom bounds the memory of the batches that wait.
func (h *Handover) SetRoom(bytes int) {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.roomBytes = bytes
	}
}

// Check is r.CheckRecords, and keeps a good batch's records if there is room.
// The caller passes the ticket to Assign or Discard.
func (h *Handover) Check(r *Reader, compressed []byte, inflatedBytesMax int) (inflatedBytes int, _ Ticket, err error) {
	inflatedBytes, err = r.CheckRecords(compressed, inflatedBytesMax)
	if err != nil || h == nil || !h.reserve(batchHeaderBytes+inflatedBytes) {
		return inflatedBytes, 0, err
	}
	buffer := h.buffers.Get(batchHeaderBytes + inflatedBytes)
	batch := *buffer
	copy(batch, compressed[:batchHeaderBytes])
	copy(batch[batchHeaderBytes:], r.inflater.buffer)
	batch[atAttributes+1] &^= codecMask

	h.mu.Lock()
	defer h.mu.Unlock()
	h.tickets++
	h.put(h.tickets.place(), buffer)
	return inflatedBytes, h.tickets, nil
}

func (h *Handover) reserve(size int) bool {
	size = recycle.Rounded(size)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.suspensions > 0 || h.heldBytes+size > h.roomBytes {
		return false
	}
	h.heldBytes += size
	return true
}

// Assign says which entry a ticket's batch has become.
func (h *Handover) Assign(t Ticket, stream uuid.UUID, topic string, offset int64) {
	if t == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if buffer := h.remove(t.place()); buffer != nil {
		h.put(place{stream, topic, offset}, buffer)
	}
}

// Discard drops the batch of a ticket that has not been assigned.
func (h *Handover) Discard(t Ticket) {
	if t != 0 {
		h.buffers.Put(h.take(t.place()))
	}
}

// Open is r.Reset for the entry at a topic's offset. It saves the inflating once.
func (h *Handover) Open(r *Reader, e Entry, topic string, offset int64) error {
	if b, _ := Describe(e.Batch); h != nil && b.Codec != Uncompressed {
		h.buffers.Put(r.inflater.handed)
		if r.inflater.handed = h.take(place{e.Stream, topic, offset}); r.inflater.handed != nil {
			e.Batch = *r.inflater.handed
		}
	}
	return r.Reset(e)
}

func (h *Handover) take(p place) *[]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	buffer := h.remove(p)
	if buffer != nil {
		h.heldBytes -= cap(*buffer)
	}
	return buffer
}

// Age drops the batches that were already waiting at its last call: those of
// aborted transactions, and of tables that are paused or far behind.
func (h *Handover) Age() {
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.age()
	}
}

// Suspend drops all batches and takes no more until resume is called, so that
// their memory can be put to another use.
func (h *Handover) Suspend() (resume func()) {
	if h == nil {
		return func() {}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.suspensions++
	h.age()
	h.age()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.suspensions--
	}
}

// HeldBytes returns the memory of the batches that wait.
func (h *Handover) HeldBytes() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.heldBytes
}

// age, put and remove require mu.
func (h *Handover) age() {
	for _, buffer := range h.old {
		h.heldBytes -= cap(*buffer)
	}
	h.old, h.young = h.young, nil
}

func (h *Handover) put(p place, buffer *[]byte) {
	if h.young == nil {
		h.young = map[place]*[]byte{}
	}
	h.young[p] = buffer
}

func (h *Handover) remove(p place) *[]byte {
	for _, generation := range [...]map[place]*[]byte{h.young, h.old} {
		if buffer := generation[p]; buffer != nil {
			delete(generation, p)
			return buffer
		}
	}
	return nil
}
