package kafka

import (
	"fmt"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribingNeverCreates(t *testing.T) {
	n := start(t, &node{})
	for library, second := range map[string]int16{"apache-kafka-java": 3, "librdkafka": 3, "kgo": 0} {
		for _, want := range []int16{3, second} {
			c := n.dial()
			c.call(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: library})
			request := metadataOf(12, library)
			request.AllowAutoTopicCreation = false
			equal(t, c.call(request).(*kmsg.MetadataResponse).Topics[0].ErrorCode, want)
		}
	}
}

func TestLargeAnswerIsChargedUntilItIsRead(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	var topics []kmsg.CreateTopicsRequestTopic
	for i := range 489 {
		topics = append(topics, topicToCreate(fmt.Sprint("t", i), 1024))
	}
	equal(t, c.create(topics...)[488].ErrorCode, 44)
	n.await("the creation's memory is back", func() bool { return n.metric("lakeward_request_memory_bytes") == 0 })

	must(t, c.Conn.(*net.TCPConn).SetReadBuffer(256<<10))
	c.send(metadataOf(8))
	n.await("the answer is charged", func() bool { return n.metric("lakeward_request_memory_bytes") > 488*1024*partitionBytes })
	equal(t, len(n.dial().metadata(12, "t0").Topics[0].Partitions), 1024)
	equal(t, n.metric("lakeward_request_memory_bytes") > 0, true)
	c.receiveBody()
	n.await("it is back", func() bool { return n.metric("lakeward_request_memory_bytes") == 0 })
}

func TestAdminRequestWithTooManyTopicsIsRefused(t *testing.T) {
	c := start(t, &node{}).dial()
	c.send(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: make([]string, metadataTopicsMax+1)})
	c.expectClosed()
}
