package entry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Conversion turns one message set into one record batch, so that nothing
// behind the broker knows the older formats. The batch is compressed if the set
// was, and is never in memory uncompressed.
type Conversion struct {
	Set LegacySet
	// BatchBytesMax and RecordsMax bound the batch.
	BatchBytesMax, RecordsMax int
	// Grow is asked before the batch takes more memory than the set's RoomBytes.
	// Its error ends the conversion.
	Grow func(moreBytes int) error

	// Batch is the result, and InflatedBytes the size of its records.
	Batch         []byte
	InflatedBytes int

	count                        int
	firstTimestamp, maxTimestamp int64
	framing                      [6 * binary.MaxVarintLen64]byte
}

// RoomBytes is the memory that a set's batch starts with. A record is smaller
// than its message, so only a set that was compressed better than we compress
// needs more.
func (s LegacySet) RoomBytes() int {
	if s.Codec == Uncompressed {
		return len(s.data) + batchHeaderBytes
	}
	return len(s.data) + len(s.data)/4 + 2*batchHeaderBytes
}

// Convert carries out a conversion, and returns the size of the set's messages
// once inflated. After an error it may be tried again with a higher limit.
func (r *Reader) Convert(c *Conversion, inflatedBytesMax int) (messageBytes int, err error) {
	if c.Batch == nil {
		c.Batch = make([]byte, batchHeaderBytes, c.Set.RoomBytes())
	}
	c.Batch, c.InflatedBytes, c.count = c.Batch[:batchHeaderBytes], 0, 0
	out, err := r.deflater.start(c.Set.Codec, (*batchWriter)(c))
	defer r.deflater.forget()
	if err != nil {
		return 0, err
	}

	magic := c.Set.data[atMagic]
	for rest := c.Set.data; len(rest) > 0; {
		m, after, err := cutMessage(rest, magic, ErrCorrupt)
		if err != nil {
			return 0, err
		}
		messages := rest[:len(rest)-len(after)]
		if m.codec != Uncompressed {
			messages, err = r.inflater.unwrap(m, magic, inflatedBytesMax-messageBytes)
		}
		if messageBytes += len(messages); messageBytes > inflatedBytesMax || errors.Is(err, ErrTooLarge) {
			return 0, fmt.Errorf("%w: its messages inflate to more than %d bytes; send smaller batches", ErrTooLarge, inflatedBytesMax)
		}
		if err != nil {
			return 0, err
		}
		if err := c.addAll(out, messages, magic); err != nil {
			return 0, err
		}
		rest = after
	}
	if err := r.deflater.finish(); err != nil {
		return 0, err
	}
	seal(c.Batch, c.Set.Codec, c.count, c.firstTimestamp, c.maxTimestamp)
	return messageBytes, nil
}

// addAll takes one or more uncompressed messages.
func (c *Conversion) addAll(out io.Writer, messages []byte, magic byte) error {
	if len(messages) == 0 {
		return fmt.Errorf("%w: a compressed message is empty", ErrInvalid)
	}
	for len(messages) > 0 {
		// The wrapper's checksum was right, so sending it again would not help.
		m, rest, err := cutMessage(messages, magic, ErrInvalid)
		switch {
		case err != nil:
			return err
		case m.codec != Uncompressed:
			return fmt.Errorf("%w: a compressed message holds another", ErrInvalid)
		case c.count == c.RecordsMax:
			return fmt.Errorf("%w: it has more than %d records; send smaller batches", ErrTooLarge, c.RecordsMax)
		}
		if err := c.add(out, m); err != nil {
			return err
		}
		messages = rest
	}
	return nil
}

// add writes a record in pieces, which spares a copy of its key and value.
func (c *Conversion) add(out io.Writer, m message) error {
	if c.count == 0 {
		c.firstTimestamp, c.maxTimestamp = m.timestampMillis, m.timestampMillis
	}
	c.maxTimestamp = max(c.maxTimestamp, m.timestampMillis)

	framing := append(c.framing[:0], 0) // The attributes are unused.
	framing = binary.AppendVarint(framing, m.timestampMillis-c.firstTimestamp)
	framing = binary.AppendVarint(framing, int64(c.count))
	framing = appendLength(framing, m.key)
	keyAt := len(framing)
	framing = appendLength(framing, m.value)
	valueAt := len(framing)
	framing = append(framing, 0) // There are no headers.
	end := len(framing)
	framing = binary.AppendVarint(framing, int64(end+len(m.key)+len(m.value)))

	for _, piece := range [...][]byte{framing[end:], framing[:keyAt], m.key, framing[keyAt:valueAt], m.value, framing[valueAt:end]} {
		if _, err := out.Write(piece); err != nil {
			return err
		}
		c.InflatedBytes += len(piece)
	}
	c.count++
	return nil
}

// batchWriter appends to a conversion's batch, within its limits.
type batchWriter Conversion

func (w *batchWriter) Write(p []byte) (int, error) {
	size := len(w.Batch) + len(p)
	if size > w.BatchBytesMax {
		return 0, fmt.Errorf("%w: as a record batch it has more than %d bytes; send smaller batches", ErrTooLarge, w.BatchBytesMax)
	}
	if size > cap(w.Batch) {
		room := min(max(size, 2*cap(w.Batch)), w.BatchBytesMax)
		if err := w.Grow(room - cap(w.Batch)); err != nil {
			return 0, err
		}
		w.Batch = append(make([]byte, 0, room), w.Batch...)
	}
	w.Batch = append(w.Batch, p...)
	return len(p), nil
}
