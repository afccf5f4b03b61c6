package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"lakeward/broker"
	"lakeward/internal/group"
)

var (
	errAcks        = errors.New("acks must be 0, 1 or all")
	errZstdVersion = errors.New("zstd needs Produce version 7; raise the client's protocol version or use another codec")
)

var codes = []struct {
	err  error
	code *kerr.Error
}{
	// The batch may be stored in another node's lane.
	{broker.ErrMoving, kerr.RequestTimedOut},
	// NOT_ENOUGH_REPLICAS is the one "not stored, try again" that every client
	// retries. Several drop a batch on the throttling and storage codes.
	{broker.ErrOverloaded, kerr.NotEnoughReplicas},
	{broker.ErrWithheld, kerr.NotEnoughReplicas},
	{broker.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{broker.ErrTopicUnavailable, kerr.LeaderNotAvailable},
	{broker.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{broker.ErrTopicName, kerr.InvalidTopicException},
	{broker.ErrTooManyTopics, kerr.PolicyViolation},
	{broker.ErrCorrupt, kerr.CorruptMessage},
	{broker.ErrInvalid, kerr.InvalidRecord},
	{broker.ErrTooLarge, kerr.MessageTooLarge},
	{errAcks, kerr.InvalidRequiredAcks},
	{errZstdVersion, kerr.UnsupportedCompressionType},
	{broker.ErrUnsupported, kerr.UnsupportedForMessageFormat},
	{broker.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{broker.ErrAlreadyStored, kerr.DuplicateSequenceNumber},
	{broker.ErrStaleEpoch, kerr.InvalidProducerEpoch},
	{group.ErrForbidden, kerr.GroupAuthorizationFailed},
	{broker.ErrForbidden, kerr.TopicAuthorizationFailed},
	{broker.ErrFenced, kerr.InvalidProducerEpoch},
	{broker.ErrTransactionalID, kerr.InvalidRequest},
	{broker.ErrTransactionTimeout, kerr.InvalidTransactionTimeout},
	{broker.ErrTransactionOwned, kerr.TransactionalIDAuthorizationFailed},
	{broker.ErrTransactionUnknown, kerr.InvalidProducerIDMapping},
	{broker.ErrTransactionState, kerr.InvalidTxnState},
	// Java would split a batch that is too large, and send the halves for ever.
	{broker.ErrTransactionTooLarge, kerr.PolicyViolation},

	{group.ErrMemberIDRequired, kerr.MemberIDRequired},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrUnknownMember, kerr.UnknownMemberID},
	{group.ErrGeneration, kerr.IllegalGeneration},
	{group.ErrUnstable, kerr.UnstableOffsetCommit},
	// Every client looks for the coordinator again after this one, in every call.
	{group.ErrUnavailable, kerr.NotCoordinator},
	{group.ErrID, kerr.InvalidGroupID},
	{group.ErrInvalid, kerr.InvalidRequest},
	{group.ErrSessionTimeout, kerr.InvalidSessionTimeout},
	{group.ErrProtocol, kerr.InconsistentGroupProtocol},
	{group.ErrFenced, kerr.FencedInstanceID},
	{group.ErrFull, kerr.GroupMaxSizeReached},
	{group.ErrMetadata, kerr.OffsetMetadataTooLarge},
	{group.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{group.ErrNotFound, kerr.GroupIDNotFound},
	{group.ErrInUse, kerr.NonEmptyGroup},
	{group.ErrSubscribed, kerr.GroupSubscribedToTopic},
}

func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code.Code
		}
	}
	return kerr.UnknownServerError.Code
}

// coordinatorCodeOf is codeOf for the calls about producers and transactions.
// Java and aiokafka die on the codes that they don't expect there, and only
// later versions of each call know PRODUCER_FENCED.
func coordinatorCodeOf(err error, knowsFenced bool) int16 {
	switch {
	case errors.Is(err, broker.ErrOutcomeUnknown), errors.Is(err, broker.ErrRepeatCall), errors.Is(err, broker.ErrTooManyTransactions):
		return kerr.CoordinatorLoadInProgress.Code
	case errors.Is(err, broker.ErrForbidden):
		return kerr.TransactionalIDAuthorizationFailed.Code
	case errors.Is(err, broker.ErrFenced) && knowsFenced:
		return kerr.ProducerFenced.Code
	}
	return codeOf(err)
}
