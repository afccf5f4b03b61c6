package kafka

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/cluster/coordination/simulated"
)

func TestAProducerWhoseHomeIsUnknownIsHeldAndThenToldToRetry(t *testing.T) {
	n := start(t, &node{etcd: simulated.New()})
	c := n.dial()
	equal(t, *c.metadata(12, "a").ClusterID, "pool")
	first, second := part{id: 7, sequence: 3, values: "a"}, part{id: 7, sequence: 4, values: "b"}
	n.etcd.Stop()
	c.produce(impatient(produceOf(first)), refused(kerr.RequestTimedOut.Code))
	c.send(produceOf(second))
	c.expectSilence()
	n.etcd.Start()
	c.expect(refused(kerr.OutOfOrderSequenceNumber.Code))
	c.produce(produceOf(first), stored(0))
	c.produce(produceOf(second), stored(1))
}

func TestAPoolRefusesWithCodesThatAreFinal(t *testing.T) {
	n := start(t, &node{etcd: simulated.New()})
	for library, want := range map[string][2]*kerr.Error{
		"librdkafka":        {kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed},
		"apache-kafka-java": {kerr.UnsupportedVersion, kerr.UnsupportedVersion},
	} {
		c := n.dial()
		c.call(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: library, ClientSoftwareVersion: "1"})
		for coordinator, code := range want {
			found := c.call(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "k", CoordinatorType: int8(coordinator)}).(*kmsg.FindCoordinatorResponse)
			if found.ErrorCode != code.Code || !strings.Contains(orEmpty(found.ErrorMessage), "not served by a pool") {
				t.Errorf("%s, coordinator %d: code %d, %s", library, coordinator, found.ErrorCode, orEmpty(found.ErrorMessage))
			}
		}
	}
	c := n.dial()
	c.produce(produceOf(part{values: "a"}), stored(0))
	c.produce(produceOf(part{id: 7, values: "b", change: func(b *kmsg.RecordBatch) { b.Attributes |= 0x10 }}), refused(kerr.TopicAuthorizationFailed.Code))
	fetched := c.call(&kmsg.FetchRequest{Version: 12, MinBytes: 1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{
		{Topic: "a", Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 1 << 20}}},
	}}).(*kmsg.FetchResponse)
	equal(t, fetched.Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed.Code)
}
