package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
)

// These are ways in which other servers have failed real clients.

// A producer that is moved here in mid-stream keeps its id and its sequence.
func TestForeignProducerStartsAtAnySequence(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	c.produce(produceOf(part{id: 4242, epoch: 3, sequence: 70_000, values: "x y"}), stored(0))
	c.produce(produceOf(part{id: 4242, epoch: 3, sequence: 70_002, values: "z"}), stored(2))
	c.produce(produceOf(part{id: 4242, epoch: 3, sequence: 70_000, values: "x y"}), stored(0))
	equal(t, n.values(), "x y z")
}

// librdkafka ignores a new leader unless the epoch has risen too.
func TestAnEpochKeepsItsLeaderAcrossARestart(t *testing.T) {
	n := start(t, &node{})
	before := n.dial().metadata(12, "a").Topics[0].Partitions[0]
	after := n.afterPowerLoss().dial().metadata(12, "a").Topics[0].Partitions[0]
	equal(t, [2]int32{after.Leader, after.LeaderEpoch}, [2]int32{before.Leader, before.LeaderEpoch})
}

// From version 13, Produce names a topic by the id that Metadata gives from version 10.
func TestTopicIDsAreThereForWhoeverNeedsThem(t *testing.T) {
	c := start(t, &node{}).dial()
	highest := map[kmsg.Key]int16{}
	for _, key := range c.call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		highest[kmsg.Key(key.ApiKey)] = key.MaxVersion
	}
	if id := c.metadata(highest[kmsg.Metadata], "a").Topics[0].TopicID; id == [16]byte{} {
		t.Errorf("Metadata version %d gives no topic id, and Produce goes up to %d", highest[kmsg.Metadata], highest[kmsg.Produce])
	}
}

// Java refuses a tag in a version that lacks it, such as a leader hint in version 9.
func TestProduceAnswersHaveNoTags(t *testing.T) {
	c := start(t, &node{}).dial()
	for partition := range int32(2) { // The second is refused, which is when Kafka gives hints.
		request := produceOf(part{partition: partition, values: "x"})
		request.Version = 9
		c.send(request)
		_, body := c.receiveBody()
		// The tags of the partition and the topic, the throttle time, and the answer's tags.
		equal(t, string(body[len(body)-7:]), "\x00\x00"+"\x00\x00\x00\x00"+"\x00")
	}
}

func TestSmallestMessageSetsForManyPartitions(t *testing.T) {
	const partitions = 1000
	n := start(t, &node{broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: partitions} }}})
	set := new(kmsg.MessageV0).AppendTo(nil)
	binary.BigEndian.PutUint32(set[8:], uint32(len(set)-12))
	binary.BigEndian.PutUint32(set[12:], crc32.ChecksumIEEE(set[16:]))
	topic := kmsg.ProduceRequestTopic{Topic: "a"}
	var want []outcome
	for i := range int32(partitions) {
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: set})
		want = append(want, stored(int64(i)))
	}
	n.dial().produce(&kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 10_000, Topics: []kmsg.ProduceRequestTopic{topic}}, want...)
}
