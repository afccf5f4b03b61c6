package tcp

import (
	"bufio"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// A client has the stall time-out to take each stride of a large answer, but only
	// wantedStrideTimeout while others wait for that answer's memory.
	strideBytes         = 256 << 10
	wantedStrideTimeout = 2 * time.Second
	tlsRecordBytes      = 16 << 10
)

var errSlowReader = &Drop{"stalled", "it read an answer too slowly while others waited for memory"}

// SendParts writes one answer from where its parts lie, and uses up the list.
// wanted, which another goroutine calls, says whether others wait for their memory.
func (s *Socket) SendParts(parts [][]byte, wanted func() bool) error {
	var records *bufio.Writer
	if s.port.options.TLS != nil {
		records = bufio.NewWriterSize(s.Conn, tlsRecordBytes)
	}
	var stride net.Buffers
	for len(parts) > 0 {
		stride, parts = cutStride(stride[:0], parts)
		if err := s.sendStride(stride, records, wanted); err != nil {
			return err
		}
	}
	return nil
}

func cutStride(stride, parts [][]byte) (_, rest [][]byte) {
	for room := strideBytes; room > 0 && len(parts) > 0; {
		size := min(room, len(parts[0]))
		stride, room = append(stride, parts[0][:size]), room-size
		if parts[0] = parts[0][size:]; len(parts[0]) == 0 {
			parts = parts[1:]
		}
	}
	return stride, parts
}

// sendStride is interrupted from outside, because TLS does not get over a write that has timed out.
func (s *Socket) sendStride(stride net.Buffers, records *bufio.Writer, wanted func() bool) error {
	err := s.armWrite()
	if err != nil {
		return err
	}
	var evicted atomic.Bool
	sent := make(chan struct{})
	defer close(sent)
	defer time.AfterFunc(wantedStrideTimeout, func() {
		for !wanted() {
			select {
			case <-sent:
				return
			case <-time.After(period):
			}
		}
		evicted.Store(true)
		_ = s.Conn.SetWriteDeadline(time.Now()) // It fails only if the connection is closed.
	}).Stop()

	if records == nil {
		_, err = stride.WriteTo(s.Conn)
	} else if _, err = stride.WriteTo(records); err == nil {
		err = records.Flush()
	}
	switch {
	case evicted.Load():
		return errSlowReader
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errDeaf
	}
	return err
}
