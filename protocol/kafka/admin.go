package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakeward/broker"
)

// adminBytesMax lets a tool name all topics in one request.
const adminBytesMax = 1 << 20

// adminWaitMax ends a wait before clients give up on the connection, at 30 s,
// so that they hear why.
const adminWaitMax = 25 * time.Second

// within bounds a request's waits. To Kafka, no time-out means "answer before it
// is done", which would make a success say nothing.
func within(ctx context.Context, timeoutMillis int32) (context.Context, context.CancelFunc) {
	wait := adminWaitMax
	if timeoutMillis > 0 {
		wait = min(wait, time.Duration(timeoutMillis)*time.Millisecond*9/10)
	}
	return context.WithTimeout(ctx, wait)
}

var (
	errReplication = errors.New("the replication factor must be -1 or at least 1, though it has no effect")
	errAssignment  = errors.New("a replica assignment must list each new partition once, though its brokers have no effect")
	errResource    = errors.New("only topics have configs that can be changed; the server takes its settings from its flags and its file")
	errNoConfigs   = errors.New("only topics and broker 1 have configs")
)

var adminCodes = []struct {
	err  error
	code *kerr.Error
}{
	{broker.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{broker.ErrTopicExists, kerr.TopicAlreadyExists},
	{broker.ErrPartitions, kerr.InvalidPartitions},
	{broker.ErrConfig, kerr.InvalidConfig},
	{broker.ErrRepeated, kerr.InvalidRequest},
	{context.DeadlineExceeded, kerr.RequestTimedOut},
	{context.Canceled, kerr.RequestTimedOut},
	{broker.ErrUncommitted, kerr.PolicyViolation},
	{broker.ErrSomePartitions, kerr.PolicyViolation},
	{broker.ErrBeyondEnd, kerr.OffsetOutOfRange},
	{errReplication, kerr.InvalidReplicationFactor},
	{errAssignment, kerr.InvalidReplicaAssignment},
	{errResource, kerr.InvalidRequest},
	{errNoConfigs, kerr.InvalidRequest},
}

func adminCodeOf(err error) int16 {
	for _, c := range adminCodes {
		if errors.Is(err, c.err) {
			return c.code.Code
		}
	}
	return codeOf(err)
}

func codeByID(err error) int16 {
	if errors.Is(err, broker.ErrUnknownTopic) {
		return kerr.UnknownTopicID.Code
	}
	return adminCodeOf(err)
}

// adminOutcome returns the code and message for one topic of an admin request.
func adminOutcome(err error) (int16, *string) {
	switch {
	case err == nil:
		return 0, nil
	case errors.Is(err, broker.ErrTopicUnavailable):
		// Kafka's word for a change that may yet be made.
		return kerr.RequestTimedOut.Code, new(err.Error())
	}
	return adminCodeOf(err), new(err.Error())
}
