package kafka

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

// describeTransactions knows no id that belongs to another principal.
func (c *connection) describeTransactions(ctx context.Context, request *kmsg.DescribeTransactionsRequest) (kmsg.Response, error) {
	response := request.ResponseKind().(*kmsg.DescribeTransactionsResponse)
	all, code := c.transactions(ctx)
	slices.Sort(request.TransactionalIDs)
	for _, id := range slices.Compact(request.TransactionalIDs) {
		described := kmsg.NewDescribeTransactionsResponseTransactionState()
		i, found := slices.BinarySearchFunc(all, id, func(t broker.Transaction, id string) int { return strings.Compare(t.ID, id) })
		if found {
			described = describeTransaction(all[i])
		} else if described.ErrorCode = code; code == 0 {
			described.ErrorCode = kerr.TransactionalIDNotFound.Code
		}
		described.TransactionalID = id
		response.TransactionStates = append(response.TransactionStates, described)
	}
	return response, nil
}

func describeTransaction(t broker.Transaction) kmsg.DescribeTransactionsResponseTransactionState {
	described := kmsg.NewDescribeTransactionsResponseTransactionState()
	described.State, described.TimeoutMillis, described.StartTimestamp = stateNames[t.Status], int32(t.TimeoutMillis), -1
	described.ProducerID, described.ProducerEpoch = t.Producer.ID, t.Producer.Epoch
	if t.Status == broker.TransactionOpen {
		described.StartTimestamp = t.ChangedMillis
	}
	for _, name := range slices.Sorted(maps.Keys(t.Partitions)) {
		topic := kmsg.NewDescribeTransactionsResponseTransactionStateTopic()
		topic.Topic, topic.Partitions = name, t.Partitions[name]
		described.Topics = append(described.Topics, topic)
	}
	return described
}
