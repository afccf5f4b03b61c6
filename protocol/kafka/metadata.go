package kafka

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/definitions"
)

const (
	// nodeID is the one broker, which is also the controller: KafkaJS asks
	// the controller for its producer id.
	nodeID = 1

	// The most that these take in any version, names aside.
	metadataBytes, topicBytes, partitionBytes = 512, 64, 34
)

// metadata lists and describes the topics on which the client has some right.
func (c *connection) metadata(ctx context.Context, request *kmsg.MetadataRequest) (kmsg.Response, error) {
	self, err := c.advertised()
	if err != nil {
		return nil, err
	}
	node := kmsg.NewMetadataResponseBroker()
	node.NodeID, node.Host, node.Port = nodeID, self.host, self.port
	response := request.ResponseKind().(*kmsg.MetadataResponse)
	response.Brokers, response.ControllerID, response.ClusterID = []kmsg.MetadataResponseBroker{node}, nodeID, new(c.server.broker.ID())

	// Version 0 has no null list, so there the empty one means all topics.
	if request.Topics == nil && request.Version > 0 || len(request.Topics) == 0 && request.Version == 0 {
		topics, size := c.stream.Topics(ctx), metadataBytes
		for topic := range topics {
			size += describedBytes(topic)
		}
		return sizedResponse{response, size, func() {
			for topic := range topics {
				response.Topics = append(response.Topics, describeTopic(topic))
			}
		}}, nil
	}

	names, ids := askedTopics(request)
	size := metadataBytes
	topics, errs := c.findTopics(ctx, request, names)
	for i, topic := range topics {
		topic.Name = names[i]
		described := describeTopic(topic)
		described.ErrorCode = adminCodeOf(errs[i])
		response.Topics, size = append(response.Topics, described), size+describedBytes(topic)
	}
	topics, errs = c.stream.TopicsByID(ctx, ids)
	for i, topic := range topics {
		described := describeTopic(topic)
		if errs[i] != nil {
			described.Topic, described.TopicID, described.ErrorCode = nil, ids[i], codeByID(errs[i])
		}
		response.Topics, size = append(response.Topics, described), size+describedBytes(topic)
	}
	return sizedResponse{response, size, func() {}}, nil
}

// askedTopics returns each name and each id once.
func askedTopics(request *kmsg.MetadataRequest) (names []string, ids []uuid.UUID) {
	seen := map[uuid.UUID]bool{}
	for _, asked := range request.Topics {
		// Java asks by id with an empty name, other clients with a null one.
		if id := uuid.UUID(asked.TopicID); asked.Topic != nil && id == uuid.Nil {
			names = append(names, *asked.Topic)
		} else if !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	slices.Sort(names)
	return slices.Compact(names), ids
}

// flaggingLibraries are parts of the names of those whose producers ask for
// auto-creation by default, so that a request without it is a mere question.
var flaggingLibraries = []string{"apache-kafka-java", "rdkafka", "confluent-kafka", "sarama", "kafka-python"}

// findTopics creates missing topics for producers, and not for admin clients.
//
// Below version 4 there is no flag, and Kafka creates. franz-go's producer and
// admin client send the very same request, with the flag off; but on hearing
// that the topic is unknown, only the producer keeps asking.
func (c *connection) findTopics(ctx context.Context, request *kmsg.MetadataRequest, names []string) ([]broker.Topic, []error) {
	switch {
	case request.Version < 4 || request.AllowAutoTopicCreation:
		return c.stream.EnsureTopics(ctx, names)
	case slices.ContainsFunc(flaggingLibraries, func(name string) bool { return strings.Contains(c.library(), name) }):
		return c.stream.FindTopics(ctx, names)
	}
	// The second request comes on another connection.
	host, _, _ := net.SplitHostPort(c.socket.Conn.RemoteAddr().String())
	return c.stream.EnsureTopicsOnRetry(ctx, host+" "+c.library(), names)
}

func (c *connection) library() string { return c.software }

// partitions is shared by all answers, since every partition is like every other.
var partitions = sync.OnceValue(func() []kmsg.MetadataResponseTopicPartition {
	replicas := []int32{nodeID}
	all := make([]kmsg.MetadataResponseTopicPartition, definitions.PartitionsMax)
	for i := range all {
		p := &all[i]
		p.Default()
		// Leadership never changes. Clients mishandle an epoch that is sometimes -1.
		p.Partition, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR = int32(i), nodeID, 0, replicas, replicas
	}
	return all
})

func describeTopic(topic broker.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.Partitions = new(topic.Name), topic.ID, partitions()[:topic.Partitions]
	return described
}

func describedBytes(topic broker.Topic) int {
	return topicBytes + len(topic.Name) + partitionBytes*int(topic.Partitions)
}
