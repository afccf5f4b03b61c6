package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type api struct {
	key                                  kmsg.Key
	versionMin, versionMax, flexibleFrom int16
	// bytesMax is small because kmsg allocates an array by its announced
	// length, which it bounds only by the bytes that are left.
	bytesMax int
	// handle is nil for Produce and ApiVersions, which are not decoded by kmsg.
	handle handler
}

// handler answers a request. An error closes the connection.
type handler func(*connection, context.Context, kmsg.Request) (kmsg.Response, error)

func handles[R kmsg.Request](handle func(*connection, context.Context, R) (kmsg.Response, error)) handler {
	return func(c *connection, ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		return handle(c, ctx, request.(R))
	}
}

// apis is what ApiVersions advertises. librdkafka switches features on by
// exact versions: gzip and snappy by Produce 0, lz4 by FindCoordinator 0,
// record batches by Fetch 4, zstd by Fetch 10, idempotence by InitProducerId 0.
var apis = []api{
	{kmsg.Produce, 0, 11, 9, 0, nil},
	{kmsg.Fetch, 4, 12, 12, 256 << 10, handles((*connection).fetch)},
	{kmsg.ListOffsets, 1, 6, 6, 256 << 10, handles((*connection).listOffsets)},
	{kmsg.Metadata, 0, 12, 9, 1 << 20, handles((*connection).metadata)},
	{kmsg.FindCoordinator, 0, 4, 3, groupBytesMax, handles((*connection).findCoordinator)},
	// Version 5 would have us check which node the client expects.
	{kmsg.ApiVersions, 0, 4, 3, 64 << 10, nil},
	{kmsg.InitProducerID, 0, 4, 2, 64 << 10, handles((*connection).initProducerID)},
	// Without the feature transaction.version, clients keep to the protocol that has these.
	{kmsg.AddPartitionsToTxn, 0, 3, 3, 256 << 10, handles((*connection).addPartitionsToTxn)},
	{kmsg.AddOffsetsToTxn, 0, 3, 3, 64 << 10, handles((*connection).addOffsetsToTxn)},
	{kmsg.TxnOffsetCommit, 0, 3, 3, groupBytesMax, handles((*connection).txnOffsetCommit)},
	{kmsg.EndTxn, 0, 3, 3, 64 << 10, handles((*connection).endTxn)},
	{kmsg.DescribeProducers, 0, 0, 0, 256 << 10, handles((*connection).describeProducers)},
	{kmsg.DescribeTransactions, 0, 0, 0, 256 << 10, handles((*connection).describeTransactions)},
	{kmsg.ListTransactions, 0, 1, 0, 256 << 10, handles((*connection).listTransactions)},
	{kmsg.CreateTopics, 0, 7, 5, adminBytesMax, handles((*connection).createTopics)},
	{kmsg.DeleteTopics, 0, 6, 4, adminBytesMax, handles((*connection).deleteTopics)},
	{kmsg.DeleteRecords, 0, 2, 2, adminBytesMax, handles((*connection).deleteRecords)},
	{kmsg.DescribeConfigs, 0, 4, 4, adminBytesMax, handles((*connection).describeConfigs)},
	{kmsg.AlterConfigs, 0, 2, 2, adminBytesMax, handles((*connection).alterConfigs)},
	{kmsg.CreatePartitions, 0, 3, 2, adminBytesMax, handles((*connection).createPartitions)},
	{kmsg.IncrementalAlterConfigs, 0, 1, 1, adminBytesMax, handles((*connection).incrementalAlterConfigs)},
	{kmsg.JoinGroup, 0, 9, 6, groupBytesMax, handles((*connection).joinGroup)},
	{kmsg.SyncGroup, 0, 5, 4, groupBytesMax, handles((*connection).syncGroup)},
	{kmsg.Heartbeat, 0, 4, 4, 64 << 10, handles((*connection).heartbeat)},
	{kmsg.LeaveGroup, 0, 5, 4, 256 << 10, handles((*connection).leaveGroup)},
	{kmsg.OffsetCommit, 0, 8, 8, groupBytesMax, handles((*connection).offsetCommit)},
	{kmsg.OffsetFetch, 0, 8, 6, groupBytesMax, handles((*connection).offsetFetch)},
	{kmsg.OffsetDelete, 0, 0, 1, 256 << 10, handles((*connection).offsetDelete)},
	{kmsg.ListGroups, 0, 5, 3, 64 << 10, handles((*connection).listGroups)},
	{kmsg.DescribeGroups, 0, 6, 5, groupBytesMax, handles((*connection).describeGroups)},
	{kmsg.DeleteGroups, 0, 2, 2, groupBytesMax, handles((*connection).deleteGroups)},
	{kmsg.ConsumerGroupHeartbeat, 0, 1, 0, 256 << 10, handles((*connection).consumerGroupHeartbeat)},
	// Also without authentication, so that a client which expects it gets an answer.
	{kmsg.SASLHandshake, 0, 1, 2, 1 << 10, handles((*connection).saslHandshake)},
	{kmsg.SASLAuthenticate, 0, 2, 2, strangerFrameBytesMax, handles((*connection).saslAuthenticate)},
}

func findAPI(key kmsg.Key) (api, bool) {
	for _, a := range apis {
		if a.key == key {
			return a, true
		}
	}
	return api{}, false
}

func (a api) serves(version int16) bool { return a.versionMin <= version && version <= a.versionMax }
