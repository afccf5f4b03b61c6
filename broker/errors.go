package broker

import (
	"errors"

	"lakeward/broker/internal/admission"
	"lakeward/broker/internal/producers"
	"lakeward/broker/internal/txn"
	"lakeward/internal/auth"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
)

// Errors from the broker match one of these under errors.Is. Their text is fit
// to be shown to the client.
var (
	// Nothing was stored, and sending the same again may succeed.
	ErrOverloaded          = admission.ErrOverloaded
	ErrTopicUnavailable    = definitions.ErrUnavailable
	ErrCorrupt             = entry.ErrCorrupt
	ErrOutOfOrder          = producers.ErrOutOfOrder
	ErrUnknownPartition    = errors.New("no such partition")
	ErrWithheld            = errors.New("not stored, because another batch of the request was refused; send it again")
	ErrRepeatCall          = errors.New("the call came on an older connection than its transaction; send it again")
	ErrTooManyTransactions = txn.ErrFull

	// Nothing was stored, and sending the same again will not help.
	ErrTopicName     = definitions.ErrName
	ErrTooManyTopics = definitions.ErrTooMany
	ErrInvalid       = entry.ErrInvalid
	ErrTooLarge      = entry.ErrTooLarge
	ErrUnsupported   = entry.ErrUnsupported
	ErrStaleEpoch    = producers.ErrStaleEpoch
	ErrForbidden     = auth.ErrForbidden

	// The same holds for these, which concern transactions.
	ErrTransactionalID     = txn.ErrID
	ErrTransactionTimeout  = txn.ErrTimeout
	ErrTransactionOwned    = txn.ErrOwned
	ErrTransactionUnknown  = txn.ErrUnknown
	ErrTransactionState    = txn.ErrState
	ErrFenced              = txn.ErrFenced
	ErrTransactionTooLarge = errors.New("open transactions have taken all the room that they may")

	// ErrCongested is the ErrOverloaded that holds all clients alike, so that one need not park to wait it out.
	ErrCongested error = admission.ErrCongested

	// ErrMoving is the ErrOverloaded of a request whose state is still on another node. This
	// attempt stored nothing, but an earlier one may have.
	ErrMoving = errors.New("its state could not be brought to this node in time")
	// ErrPooled is final, and is also an ErrForbidden, since that is what clients give up on.
	ErrPooled error = pooledError{}

	// ErrAlreadyStored is a success: a repeat whose offset is no longer known.
	ErrAlreadyStored = producers.ErrAlreadyStored
	// ErrOutcomeUnknown means that the batch may or may not be stored.
	ErrOutcomeUnknown = errors.New("the WAL has not confirmed the write; send it again")
)

type pooledError struct{}

func (pooledError) Error() string { return "are not served by a pool of nodes" }
func (pooledError) Unwrap() error { return ErrForbidden }

// Retriable reports whether sending the same again may succeed, for a door whose
// batches have no producer id.
func Retriable(err error) bool {
	return errors.Is(err, ErrOverloaded) || errors.Is(err, ErrTopicUnavailable) || errors.Is(err, ErrWithheld) || errors.Is(err, ErrOutcomeUnknown)
}

// reasons are the labels of refusals, besides those that admission names.
var reasons = []struct {
	err   error
	label string
}{
	{ErrWithheld, "withheld"},
	{ErrTopicUnavailable, "topic_unavailable"},
	{ErrCorrupt, "corrupt"},
	{ErrOutOfOrder, "out_of_order"},
	{definitions.ErrUnlisted, "not_in_catalog"},
	{definitions.ErrUnfit, "catalog_table"},
	{ErrUnknownPartition, "unknown_partition"},
	{ErrTopicName, "topic_name"},
	{ErrTooManyTopics, "topic_limit"},
	{ErrTooLarge, "too_large"},
	{ErrUnsupported, "unsupported"},
	{ErrStaleEpoch, "stale_epoch"},
	{ErrPooled, "unsupported"},
	{ErrForbidden, "forbidden"},
	{ErrTransactionOwned, "forbidden"},
	{ErrFenced, "fenced"},
	{ErrTransactionUnknown, "transaction_state"},
	{ErrTransactionState, "transaction_state"},
	{ErrRepeatCall, "transaction_state"},
	{ErrTransactionTooLarge, "too_large"},
	{ErrTooManyTransactions, "transaction_limit"},
	{ErrCursorMoved, "cursor_moved"},
	{ErrKeyReused, "key_reused"},
}

func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*admission.Refusal](err); ok {
		return refusal.Reason
	}
	if isVerdict(err) {
		return "bad_record"
	}
	for _, r := range reasons {
		if errors.Is(err, r.err) {
			return r.label
		}
	}
	return "invalid"
}
