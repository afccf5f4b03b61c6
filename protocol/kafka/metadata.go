package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

const (
	// nodeID is the one broker, which is also the controller: KafkaJS asks
	// the controller for its producer id.
	nodeID            = 1
	metadataTopicsMax = 1 << 15
)

var replicas = []int32{nodeID}

// metadata creates the topics that it is asked for by name, whatever the
// request's auto-create flag says: franz-go leaves the flag off by default, and
// versions below 4 have none.
func (c *connection) metadata(ctx context.Context, request *kmsg.MetadataRequest) (kmsg.Response, error) {
	b := c.server.broker
	self, err := c.advertised()
	if err != nil {
		return nil, err
	}
	node := kmsg.NewMetadataResponseBroker()
	node.NodeID, node.Host, node.Port = nodeID, self.host, self.port
	response := request.ResponseKind().(*kmsg.MetadataResponse)
	response.Brokers, response.ControllerID, response.ClusterID = []kmsg.MetadataResponseBroker{node}, nodeID, new(b.ID())

	// Version 0 has no null list, so there the empty one means all topics.
	if request.Topics == nil && request.Version > 0 || len(request.Topics) == 0 && request.Version == 0 {
		for _, topic := range b.Topics() {
			response.Topics = append(response.Topics, describeTopic(topic))
		}
		return response, nil
	}

	var names []string
	ids := map[[16]byte]bool{}
	for _, asked := range request.Topics {
		// Java asks by id with an empty name, other clients with a null one.
		if asked.Topic == nil || asked.TopicID != [16]byte{} {
			ids[asked.TopicID] = true
		} else {
			names = append(names, *asked.Topic)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	topics, errs := b.EnsureTopics(ctx, names)
	for i, topic := range topics {
		described := describeTopic(topic)
		described.Topic, described.ErrorCode = &names[i], codeOf(errs[i])
		response.Topics = append(response.Topics, described)
	}
	response.Topics = append(response.Topics, describeTopicsByID(b, ids)...)
	return response, nil
}

func describeTopicsByID(b *broker.Broker, ids map[[16]byte]bool) (described []kmsg.MetadataResponseTopic) {
	if len(ids) == 0 {
		return nil
	}
	for _, topic := range b.Topics() {
		if ids[topic.ID] {
			delete(ids, topic.ID)
			described = append(described, describeTopic(topic))
		}
	}
	for id := range ids {
		unknown := kmsg.NewMetadataResponseTopic()
		unknown.TopicID, unknown.ErrorCode = id, kerr.UnknownTopicID.Code
		described = append(described, unknown)
	}
	return described
}

func describeTopic(topic broker.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID = &topic.Name, topic.ID
	for i := range topic.Partitions {
		p := kmsg.NewMetadataResponseTopicPartition()
		// Leadership never changes. Clients mishandle an epoch that is sometimes -1.
		p.Partition, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR = i, nodeID, 0, replicas, replicas
		described.Partitions = append(described.Partitions, p)
	}
	return described
}
