package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// stateNames are Kafka's. Nothing here is ever in the others that it has.
var stateNames = map[broker.TransactionStatus]string{
	broker.TransactionEmpty:     "Empty",
	broker.TransactionOpen:      "Ongoing",
	broker.TransactionCommitted: "CompleteCommit",
	broker.TransactionAborted:   "CompleteAbort",
}

func (c *connection) transactions(ctx context.Context) (all []broker.Transaction, code int16) {
	ctx, cancel := context.WithTimeout(ctx, syncWaitFloor)
	defer cancel()
	all, err := c.stream.Transactions(ctx)
	if err != nil {
		return nil, coordinatorCodeOf(err, true)
	}
	return all, 0
}

// listTransactions is how Flink finds the transactions that a failed job left open.
// Version 1 can ask for those that have been running for some time.
func (c *connection) listTransactions(ctx context.Context, request *kmsg.ListTransactionsRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.ListTransactionsResponse)
	all, code := c.transactions(ctx)
	response.ErrorCode = code
	states, producers := setOf(request.StateFilters), setOf(request.ProducerIDFilters)
	for _, t := range all {
		runningMillis := time.Now().UnixMilli() - t.ChangedMillis
		switch {
		case len(states) > 0 && !states[stateNames[t.Status]]:
		case len(producers) > 0 && !producers[t.Producer.ID]:
		case request.Version >= 1 && request.DurationFilterMillis >= 0 && (t.Status != broker.TransactionOpen || runningMillis <= request.DurationFilterMillis):
		default:
			listed := kmsg.NewListTransactionsResponseTransactionState()
			listed.TransactionalID, listed.ProducerID, listed.TransactionState = t.ID, t.Producer.ID, stateNames[t.Status]
			response.TransactionStates = append(response.TransactionStates, listed)
		}
	}
	return response, nil
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, v := range list {
		set[v] = true
	}
	return set
}
