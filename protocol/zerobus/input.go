package zerobus

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakeward/broker"
)

const (
	// messageBytesMax is the protocol's.
	messageBytesMax = 10 << 20
	// smallBytesMax is how much of a message is read without a lease. A client
	// earns one by sending that much, not by naming a size.
	smallBytesMax = 16 << 10
	// pieceBytesMax of a message must arrive within the stall time-out. Each piece costs a round trip.
	pieceBytesMax = 1 << 20

	// While others wait for the memory that its message holds, a stream is ended after
	// slowPeriodsMax periods in a row in which its connection brought fewer than periodBytesMin.
	period         = 400 * time.Millisecond
	periodBytesMin = 8 << 10
	slowPeriodsMax = 2
)

var (
	errStalled = status.Error(codes.Unavailable, "the stream stopped before the end of a message; connect again")
	errSlow    = status.Error(codes.Unavailable, "a message came too slowly while others waited for memory; connect again")
	errCut     = invalid("the stream ended within a message")
)

// source is grpc-go's transport stream. Despite its name, the method fills a buffer
// of any size with the stream's next bytes, and opens the window for them.
//
// RecvMsg, which calls it, would take in a whole message before memory can be
// leased for it, and answer one that is too large with a code that the SDKs retry.
type source interface {
	ReadMessageHeader([]byte) error
}

// input reads a call's messages. One goroutine reads, and another may call watch.
type input struct {
	source  source
	conn    *connection
	prefix  [5]byte
	scratch []byte

	mu sync.Mutex
	// owed is since when the client owes bytes, or zero if it may stay silent.
	owed        time.Time
	lease       *broker.Lease // of the message that is being read
	seenBytes   int64
	slowPeriods int
}

func newInput(ctx context.Context) (*input, error) {
	source, ok := grpc.ServerTransportStreamFromContext(ctx).(source)
	if !ok {
		return nil, status.Error(codes.Unimplemented, "this build's version of grpc-go does not let messages be read in pieces; build with the one in go.mod")
	}
	// The first message is owed from the start.
	return &input{source: source, conn: connectionOf(ctx), owed: time.Now()}, nil
}

// next returns a message, or io.EOF. A small one has no lease, and is valid until the next call.
func (in *input) next(reserve func(size int) (*broker.Lease, error)) (data []byte, lease *broker.Lease, err error) {
	if err := in.source.ReadMessageHeader(in.prefix[:]); err != nil {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCut
		}
		return nil, nil, err
	}
	size := int64(binary.BigEndian.Uint32(in.prefix[1:]))
	switch {
	case in.prefix[0] != 0:
		return nil, nil, status.Error(codes.Unimplemented, "a message is compressed; turn off the client's compression")
	case size > messageBytesMax:
		return nil, nil, status.Errorf(codes.OutOfRange, "a message has %d bytes and the limit is %d; send smaller batches", size, messageBytesMax)
	}
	start := int(min(size, smallBytesMax))
	in.scratch = slices.Grow(in.scratch[:0], start)[:start]
	if _, err := in.Read(in.scratch); err != nil || size <= smallBytesMax {
		return in.scratch, nil, err
	}
	if lease, err = reserve(int(size)); err != nil {
		return nil, nil, err
	}
	in.hold(lease)
	data, err = lease.Fill(io.MultiReader(bytes.NewReader(in.scratch), in), int(size))
	in.hold(nil)
	if err != nil {
		lease.Release()
		return nil, nil, err
	}
	return data, lease, nil
}

// Read is for bytes that the client has announced.
func (in *input) Read(p []byte) (int, error) {
	p = p[:min(len(p), pieceBytesMax)]
	in.owe(time.Now())
	err := in.source.ReadMessageHeader(p)
	in.owe(time.Time{})
	switch {
	case err == nil:
		return len(p), nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return 0, errCut
	}
	return 0, err
}

// discard reads until the client has ended its side.
func (in *input) discard() {
	scrap := make([]byte, smallBytesMax)
	for err := error(nil); err == nil; {
		err = in.source.ReadMessageHeader(scrap)
	}
}

func (in *input) owe(since time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.owed = since
}

func (in *input) hold(lease *broker.Lease) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lease, in.slowPeriods, in.seenBytes = lease, -1, in.conn.readBytes.Load() // The first period is only a part of one.
}

// watch is called once a period, and returns why the call must end.
func (in *input) watch(stallTimeout time.Duration) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	readBytes := in.conn.readBytes.Load()
	if in.slowPeriods++; readBytes-in.seenBytes >= periodBytesMin {
		in.slowPeriods = 0
	}
	in.seenBytes = readBytes
	switch {
	case !in.owed.IsZero() && time.Since(in.owed) >= stallTimeout:
		return errStalled
	case in.slowPeriods >= slowPeriodsMax && in.lease.Wanted():
		return errSlow
	}
	return nil
}
