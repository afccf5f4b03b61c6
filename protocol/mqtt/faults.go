package mqtt

import (
	"context"
	"errors"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
	"lakeward/protocol/mqtt/internal/packet"
)

// fault is why the server closes a connection, both for the log and for the client.
func fault(reason string, code packet.Code, err error) error {
	return &faultError{tcp.Drop{Reason: reason, Message: err.Error()}, packet.Error{Code: code, Text: err.Error()}}
}

type faultError struct {
	logged tcp.Drop
	told   packet.Error
}

func (f *faultError) Error() string   { return f.logged.Message }
func (f *faultError) Unwrap() []error { return []error{&f.logged, &f.told} }

var (
	errTakenOver    = fault("taken_over", packet.TakenOver, errors.New("another connection has the same user and client id; give each client an id of its own"))
	errShuttingDown = packet.Error{Code: packet.ShuttingDown, Text: "the server is stopping"}
)

// overloaded is never an answer to one message: clients send again what was not
// acknowledged, but not what was refused.
func overloaded(err error) error { return fault("overloaded", packet.ServerBusy, err) }

// explain returns what to log of the error that ended a connection, and what to tell its client, if anything.
func explain(ctx context.Context, err error) (told *packet.Error, logged error) {
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	told, isTold := errors.AsType[*packet.Error](err)
	drop, isDrop := errors.AsType[*tcp.Drop](err)
	switch {
	case errors.Is(err, tcp.ErrIdle):
		return &packet.Error{Code: packet.KeepAliveTimeout, Text: "nothing came for one and a half times the keep-alive"}, err
	case isTold && !isDrop && told.Code == packet.TooLarge:
		return told, tcp.Dropf("too_large", "%v", err)
	case isTold && !isDrop:
		return told, tcp.Dropf("malformed", "%v", err)
	case isDrop && !isTold:
		return &packet.Error{Code: packet.Unspecified, Text: drop.Message}, err
	case !isTold && ctx.Err() != nil:
		return &errShuttingDown, nil
	}
	return told, err
}

// codeOf is for refusals that will not pass. Each code is good in a PUBACK, a PUBREC, a DISCONNECT and a CONNACK.
func codeOf(refusal error) packet.Code {
	_, isBadRecord := errors.AsType[*broker.BadRecordsError](refusal)
	switch {
	case errors.Is(refusal, broker.ErrForbidden):
		return packet.NotAuthorized
	case errors.Is(refusal, broker.ErrTopicName), errors.Is(refusal, broker.ErrUnknownPartition):
		return packet.TopicInvalid
	case errors.Is(refusal, broker.ErrTooManyTopics):
		return packet.QuotaExceeded
	case isBadRecord:
		return packet.PayloadInvalid
	}
	return packet.ImplementationError
}
