package zerobus

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"lakeward/broker"
	"lakeward/internal/auth"
)

// statusBytesMax keeps a status within the 8 KiB that clients take of trailers, even with every byte escaped.
const statusBytesMax = 2000

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// codesOf follows the SDKs. They give up on INVALID_ARGUMENT, UNAUTHENTICATED,
// PERMISSION_DENIED, OUT_OF_RANGE, UNIMPLEMENTED and NOT_FOUND, and retry all else.
var codesOf = []struct {
	err  error
	code codes.Code
}{
	{broker.ErrTopicUnavailable, codes.Unavailable}, // It wraps whatever the lake failed with.
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{auth.ErrUnavailable, codes.Unavailable},
	{broker.ErrMoving, codes.Unavailable},
	{broker.ErrOverloaded, codes.ResourceExhausted},
	{broker.ErrTooManyCursors, codes.ResourceExhausted},
	{broker.ErrForbidden, codes.PermissionDenied},
	{broker.ErrTooLarge, codes.OutOfRange},
	{broker.ErrUnknownTopic, codes.NotFound},
	{broker.ErrUnknownStream, codes.NotFound},
}

// statusOf makes ErrResumed final too. Two clients that took a stream from each
// other in turns would each mistake the other's offsets for their own.
func statusOf(err error) *status.Status {
	s, ok := status.FromError(err)
	if !ok || errors.Is(err, broker.ErrTopicUnavailable) {
		s = status.New(codeOf(err), err.Error())
	}
	if text := s.Message(); len(text) > statusBytesMax {
		s = status.New(s.Code(), strings.ToValidUTF8(text[:statusBytesMax], "")+"...")
	}
	return s
}

func codeOf(err error) codes.Code {
	for _, c := range codesOf {
		if errors.Is(err, c.err) {
			return c.code
		}
	}
	if broker.Retriable(err) {
		return codes.Unavailable
	}
	return codes.InvalidArgument
}
