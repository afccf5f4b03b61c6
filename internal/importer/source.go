package importer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	fetchBytesMax     = 8 << 20
	partitionBytesMax = 1 << 20
	// sourceBatchBytesMax bounds one of the source's batches, as fetched and inflated.
	sourceBatchBytesMax = 256 << 20

	readCommitted = 1
	// These stand for a time in a ListOffsets request, and for an offset in Spark's JSON.
	latest, earliest = -1, -2
)

// source is the cluster that is read. It sends its own fetches, because a
// consumer does not tell how far it has read beyond the last record that it
// returns, and a partition can end in markers, aborted records or a compacted gap.
type source struct {
	client       *kgo.Client
	decompressor kgo.Decompressor
}

func newSource(options []kgo.Opt) (*source, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.ClientID(clientName), kgo.DisableClientMetrics(), kgo.RetryTimeout(5 * time.Second),
		kgo.RequestTimeoutOverhead(time.Minute),
		kgo.BrokerMaxReadBytes(sourceBatchBytesMax), kgo.MaxDecompressBatchBytes(sourceBatchBytesMax),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	return &source{client, client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}, nil
}

// sourceError tells failures that may pass from those that need the user.
func sourceError(what string, err error) error {
	const settings = "security.protocol and the credentials in --source-config"
	switch refusal, ok := errors.AsType[*kerr.Error](err); {
	case !ok:
		return passing{error: fmt.Errorf("%s: %w; check the source's address, and %s", what, err, settings)}
	case refusal.Retriable:
		return passing{error: fmt.Errorf("%s: %w", what, err)}
	case refusal == kerr.TopicAuthorizationFailed:
		return fmt.Errorf("%s: %w; the source's user needs the rights Describe and Read on the topic", what, err)
	}
	return fmt.Errorf("%s: %w; check %s", what, err, settings)
}

// describe never creates a topic.
func (s *source) describe(ctx context.Context, topics []*topic) (clusterID string, _ map[string]kmsg.MetadataResponseTopic, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, t := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return "", nil, sourceError("asking the source for its topics", err)
	}
	if response.ClusterID == nil || response.Version < 4 {
		return "", nil, errors.New("the source has no cluster id, or is too old; import needs Kafka 0.11 or later")
	}
	described := map[string]kmsg.MetadataResponseTopic{}
	for _, t := range response.Topics {
		if t.Topic != nil {
			described[*t.Topic] = t
		}
	}
	return *response.ClusterID, described, nil
}

// offsets returns, for each of a topic's partitions, the first offset at or after
// a time, or -1. Its latest is the high watermark, which open transactions don't hold back.
func (s *source) offsets(ctx context.Context, topic string, partitions int, timeMillis int64) ([]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for number := range int32(partitions) {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = number, timeMillis
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	what := fmt.Sprintf("asking the source for the offsets of %q", topic)
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, sourceError(what, err)
	}
	offsets, answered := make([]int64, partitions), 0
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, sourceError(what, err)
			}
			if p.Partition >= 0 && int(p.Partition) < partitions {
				offsets[p.Partition] = p.Offset
				answered++
			}
		}
	}
	if answered != partitions {
		return nil, sourceError(what, kerr.LeaderNotAvailable)
	}
	return offsets, nil
}

// fetched is what a leader answered for one partition.
type fetched = kmsg.FetchResponseTopicPartition

// fetch reads committed data from one leader without waiting. For each partition,
// from gives the offset and the leader epoch of the offset before it, or -1.
func (s *source) fetch(ctx context.Context, leader int32, partitions []*partition, from func(*partition) (int64, int32)) (map[*partition]*fetched, error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = fetchBytesMax, readCommitted
	places := map[*topic]int{}
	asked := map[*partition]bool{}
	for _, p := range partitions {
		if _, ok := places[p.topic]; !ok {
			places[p.topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.topic.name, TopicID: p.topic.id})
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.PartitionMaxBytes, part.CurrentLeaderEpoch = p.number, partitionBytesMax, p.leaderEpoch
		part.FetchOffset, part.LastFetchedEpoch = from(p)
		t := &request.Topics[places[p.topic]]
		t.Partitions, asked[p] = append(t.Partitions, part), true
	}
	response, err := request.RequestWith(ctx, s.client.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, sourceError(fmt.Sprintf("fetching from the source's broker %d", leader), err)
	}
	answers := map[*partition]*fetched{}
	for _, answer := range response.Topics {
		for t := range places {
			// An answer has the topic's name or, from version 13 on, its id.
			if answer.Topic != t.name && (answer.Topic != "" || answer.TopicID != t.id) {
				continue
			}
			for i := range answer.Partitions {
				if number := int(answer.Partitions[i].Partition); number >= 0 && number < len(t.partitions) && asked[t.partitions[number]] {
					answers[t.partitions[number]] = &answer.Partitions[i]
				}
			}
		}
	}
	return answers, nil
}
