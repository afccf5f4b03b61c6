package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/config"
	"lakeward/internal/store"
)

func TestApiVersions(t *testing.T) {
	c := start(t, &node{}).dial()
	c.send(&kmsg.ApiVersionsRequest{Version: 99})
	_, body := c.receiveBody()
	equal(t, fmt.Sprintf("%x", body), "0023"+"00000001"+"0012"+"0000"+"0004")

	for version := range int16(5) {
		var listed []string
		for _, key := range c.call(&kmsg.ApiVersionsRequest{Version: version}).(*kmsg.ApiVersionsResponse).ApiKeys {
			listed = append(listed, fmt.Sprintf("%d:%d-%d", key.ApiKey, key.MinVersion, key.MaxVersion))
		}
		equal(t, strings.Join(listed[:7], " "), "0:0-11 1:4-12 2:1-6 3:0-12 10:0-4 18:0-4 22:0-4")
	}
}

func TestEveryAdvertisedVersionIsAnswered(t *testing.T) {
	c := start(t, &node{}).dial()
	for _, a := range apis {
		for version := a.versionMin; version <= a.versionMax; version++ {
			request := a.key.Request()
			request.SetVersion(version)
			if produce, ok := request.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			equal(t, request.IsFlexible(), version >= a.flexibleFrom)
			c.call(request)
		}
	}
}

func TestMetadata(t *testing.T) {
	n := start(t, &node{broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: 2} }}})
	c := n.dial()
	first := c.metadata(12, "b", "a", "a", "..")
	equal(t, len(first.Topics), 3)
	equal(t, first.Topics[0].ErrorCode, 17)
	for version := range int16(13) {
		all := c.metadata(version)
		equal(t, len(all.Topics), 2)
		equal(t, net.JoinHostPort(all.Brokers[0].Host, fmt.Sprint(all.Brokers[0].Port)), n.address)
		for i, p := range all.Topics[1].Partitions {
			if p.Partition != int32(i) || p.Leader != all.Brokers[0].NodeID || p.ISR[0] != p.Leader || p.Replicas[0] != p.Leader || version >= 7 && p.LeaderEpoch != 0 {
				t.Errorf("version %d: %+v", version, p)
			}
		}
		equal(t, len(all.Topics[1].Partitions), 2)
	}
	none := c.call(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse)
	equal(t, len(none.Topics), 0)
	equal(t, none.ControllerID, none.Brokers[0].NodeID)

	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: first.Topics[1].TopicID}, {TopicID: [16]byte{1}}}}
	again := n.afterPowerLoss().dial().call(byID).(*kmsg.MetadataResponse)
	equal(t, *again.ClusterID, *first.ClusterID)
	equal(t, *again.Topics[0].Topic, "a")
	equal(t, again.Topics[1].ErrorCode, 100)
}

func TestAdvertise(t *testing.T) {
	n := start(t, &node{door: Options{Advertise: "lakeward.example:19092"}})
	self := n.dial().metadata(12).Brokers[0]
	equal(t, address{self.Host, self.Port}, address{"lakeward.example", 19092})
	for _, bad := range []string{"host", ":9092", "0.0.0.0:9092", "host:0", "host:99999"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		if err := NewServer(n.server.broker, Options{Advertise: bad}).Serve(t.Context(), listener); !strings.Contains(fmt.Sprint(err), bad) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

type unreachableLake struct{ store.Store }

func (unreachableLake) List(context.Context, string, string) ([]string, error) {
	return nil, errors.New("no route to the lake")
}

func TestOnlyNewTopicsNeedTheLake(t *testing.T) {
	n := start(t, &node{})
	n.dial().metadata(12, "a")
	n.broker.Lake = unreachableLake{}
	c := n.afterPowerLoss().dial()
	c.produce(produceOf(part{values: "x"}), stored(0))
	c.produce(produceOf(part{topic: "new"}), refused(5))
	equal(t, c.metadata(12, "new").Topics[0].ErrorCode, 5)
}
