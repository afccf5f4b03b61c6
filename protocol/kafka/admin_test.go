package kafka

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/protocol/internal/tcp"
)

// topicToCreate takes configs as name=value.
func topicToCreate(name string, partitions int32, configs ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, pair := range configs {
		name, value, _ := strings.Cut(pair, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return topic
}

func (c *client) create(topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	return c.call(&kmsg.CreateTopicsRequest{Version: 7, Topics: topics}).(*kmsg.CreateTopicsResponse).Topics
}

func (c *client) deleteTopic(name string) int16 {
	return c.call(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}}).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode
}

func (c *client) ownConfigs(topic string) string {
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}}
	var pairs []string
	for _, config := range c.call(request).(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			pairs = append(pairs, config.Name+"="+*config.Value)
		}
	}
	return strings.Join(pairs, " ")
}

func TestCreateTopics(t *testing.T) {
	c := start(t, &node{broker: broker.Options{Settings: func(string) config.Topic { return config.Topic{Partitions: 2} }}}).dial()
	c.metadata(12, "old")
	assigned := func(name string, partitions ...int32) kmsg.CreateTopicsRequestTopic {
		topic := topicToCreate(name, -1)
		for _, p := range partitions {
			topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{7, 8}})
		}
		return topic
	}
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprint("c", i, "="))
	}
	cases := []struct {
		topic      kmsg.CreateTopicsRequestTopic
		code       int16
		partitions int32
	}{
		{topicToCreate("usual", -1), 0, 2},
		{topicToCreate("widest", 1024, " Lakeward.Format =text\r\n", "min.insync.replicas=2"), 0, 1024},
		{assigned("assigned", 2, 0, 1), 0, 3},
		{assigned("gap", 0, 2), 39, -1},
		{kmsg.CreateTopicsRequestTopic{Topic: "no-replica", NumPartitions: 1}, 38, -1},
		{topicToCreate("old", 1), 36, -1},
		{topicToCreate("OLD", 1), 17, -1},
		{topicToCreate("../x", 1), 17, -1},
		{topicToCreate("none", 0), 37, -1},
		{topicToCreate("wider", 1025), 37, -1},
		{topicToCreate("twice", 1), 42, -1},
		{topicToCreate("twice", 2), 42, -1},
		{topicToCreate("path", 1, "lakeward.lake=/elsewhere"), 40, -1},
		{topicToCreate("repeat", 1, "a=1", "A=2"), 40, -1},
		{topicToCreate("bytes", 1, "a=\xff"), 40, -1},
		{topicToCreate("name", 1, "a b=1"), 40, -1},
		{topicToCreate("long", 1, "a="+strings.Repeat("x", 4096)), 40, -1},
		{topicToCreate("many", 1, many...), 40, -1},
	}
	for _, validateOnly := range []bool{true, false} {
		equal(t, len(c.metadata(12).Topics), 1)
		request := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: validateOnly}
		for _, each := range cases {
			request.Topics = append(request.Topics, each.topic)
		}
		for i, got := range c.call(request).(*kmsg.CreateTopicsResponse).Topics {
			if want := cases[i]; got.Topic != want.topic.Topic || got.ErrorCode != want.code || got.NumPartitions != want.partitions || (got.ErrorMessage == nil) != (want.code == 0) {
				t.Errorf("got %+v, want error %d and %d partitions", got, want.code, want.partitions)
			}
		}
	}
	equal(t, len(c.metadata(12).Topics), 4)
	equal(t, c.ownConfigs("widest"), "lakeward.format=text min.insync.replicas=2")
}

func TestCreatePartitions(t *testing.T) {
	c := start(t, &node{}).dial()
	c.create(topicToCreate("a", 2))
	grow := func(topic string, count int32, validateOnly bool) int16 {
		request := &kmsg.CreatePartitionsRequest{Version: 3, ValidateOnly: validateOnly, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}}
		return c.call(request).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode
	}
	equal(t, [...]int16{grow("a", 1, false), grow("a", 2, false), grow("a", 1025, false), grow("b", 2, false), grow("a", 3, true)}, [...]int16{37, 37, 37, 3, 0})
	c.produce(produceOf(part{partition: 2, values: "x"}), refused(3))
	equal(t, grow("a", 3, false), 0)
	c.produce(produceOf(part{partition: 2, values: "x"}), stored(0))
}

func TestAlterConfigs(t *testing.T) {
	c := start(t, &node{}).dial()
	c.create(topicToCreate("a", 1, "x=1", "list=p,q"))
	type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig
	alter := func(kind kmsg.ConfigResourceType, name string, validateOnly bool, edits ...edit) int16 {
		request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, ValidateOnly: validateOnly, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: edits}}}
		return c.call(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode
	}
	const topic = kmsg.ConfigResourceTypeTopic
	good := edit{Name: "y", Value: new("2")}
	equal(t, alter(topic, "a", true, good), 0)
	equal(t, alter(topic, "b", false, good), 3)
	equal(t, alter(kmsg.ConfigResourceTypeBroker, "a", false, good), 42)
	for _, bad := range []edit{{Name: "lakeward.format", Value: new("xml")}, {Name: "z"}, {Name: "z", Op: 9, Value: new("")}, good} {
		equal(t, alter(topic, "a", false, good, bad), 40)
	}
	equal(t, c.ownConfigs("a"), "list=p,q x=1")
	equal(t, alter(topic, "a", false, good, edit{Name: "x", Op: 1}, edit{Name: "list", Op: 3, Value: new("p")}, edit{Name: "cleanup.policy", Op: 2, Value: new("compact, delete")}), 0)
	equal(t, c.ownConfigs("a"), "cleanup.policy=delete,compact list=q y=2")

	c.call(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: topic, ResourceName: "a", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "only", Value: new("1")}}}}})
	equal(t, c.ownConfigs("a"), "only=1")
}

func TestDeleteTopics(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	created := c.create(topicToCreate("a", 1), topicToCreate("b", 1), topicToCreate("c", 1))
	request := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{
		{TopicID: created[0].TopicID}, {TopicID: [16]byte{1}}, {Topic: new("b")}, {Topic: new("missing")}, {Topic: new("c")}, {TopicID: created[2].TopicID}, {},
	}}
	var codes []int16
	for _, answer := range c.call(request).(*kmsg.DeleteTopicsResponse).Topics {
		codes = append(codes, answer.ErrorCode)
	}
	equal(t, fmt.Sprint(codes[:6]), "[0 100 0 3 42 42]")
	equal(t, codes[6] != 0, true)
	equal(t, len(n.afterPowerLoss().dial().metadata(12).Topics), 1)
	equal(t, c.metadata(12, "a").Topics[0].TopicID != created[0].TopicID, true)
}

func TestAdminCallsWithoutTheLake(t *testing.T) {
	n := start(t, &node{})
	n.dial().create(topicToCreate("a", 1, "x=1"))
	n.broker.Lake = unreachableLake{}
	c := n.afterPowerLoss().dial()
	answers := c.create(topicToCreate("a", 1), topicToCreate("b", 1))
	equal(t, [...]int16{answers[0].ErrorCode, answers[1].ErrorCode, c.deleteTopic("a")}, [...]int16{36, 7, 7})
	equal(t, c.ownConfigs("a"), "x=1")
}

func TestProduceCreatesNothingWithAutoCreationOff(t *testing.T) {
	c := start(t, &node{broker: broker.Options{NoAutoCreate: true}}).dial()
	c.produce(produceOf(part{values: "x"}), refused(3))
	equal(t, c.metadata(1, "a").Topics[0].ErrorCode, 3)
	c.create(topicToCreate("a", 1))
	c.produce(produceOf(part{values: "x"}), stored(0))
}

func TestSizesOfAnswersAreNotUnderstated(t *testing.T) {
	n := start(t, &node{})
	name := strings.Repeat("n", 240)
	n.dial().create(topicToCreate(name, 1024, "a="+strings.Repeat("x", 4000), "b=", "c="))
	c := &connection{server: n.server, stream: n.server.broker.NewStream(auth.Anonymous), socket: &tcp.Socket{Conn: n.dial().Conn}}
	for _, request := range []kmsg.Request{
		metadataOf(0), metadataOf(0, name), &kmsg.CreateTopicsRequest{ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{topicToCreate("b", 1, "a=1")}},
		&kmsg.DescribeConfigsRequest{IncludeSynonyms: true, IncludeDocumentation: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}, {ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		}},
	} {
		a, _ := findAPI(kmsg.Key(request.Key()))
		for version := range a.versionMax + 1 {
			request.SetVersion(version)
			response, err := a.handle(c, t.Context(), request)
			must(t, err)
			if size, stated := len(response.AppendTo(nil)), response.(sizedResponse).bytes; size > stated {
				t.Errorf("%s %d: %d bytes were stated as %d", a.key.Name(), version, size, stated)
			}
		}
	}
}

// franz-go starts again at sequence 0 with the same id and epoch; Java goes on counting.
func TestProducersOutliveTheirTopic(t *testing.T) {
	n := start(t, &node{})
	c := n.dial()
	id := c.call(&kmsg.InitProducerIDRequest{}).(*kmsg.InitProducerIDResponse).ProducerID
	c.produce(produceOf(part{id: id, values: "first"}), stored(0))
	equal(t, c.deleteTopic("a"), 0)
	c.produce(produceOf(part{id: id, values: "again"}), stored(1))
	equal(t, c.deleteTopic("a"), 0)
	c.produce(produceOf(part{id: id, sequence: 1, values: "on"}), stored(2))
	n = n.afterPowerLoss()
	c = n.dial()
	c.produce(produceOf(part{id: id, sequence: 1, values: "on"}), stored(2))
	equal(t, c.deleteTopic("a"), 0)
	c.produce(produceOf(part{id: id, sequence: 1, values: "on"}), stored(2))
	equal(t, n.values(), "first again on")
}

func TestMetadataHidesOthersTopics(t *testing.T) {
	n := start(t, &node{})
	theirs := n.dial().create(topicToCreate("theirs", 1), topicToCreate("ours", 1))[0].TopicID
	reader := auth.NewPrincipal("reader", auth.Grants{Read: []string{"ours*"}})
	c := &connection{server: n.server, stream: n.server.broker.NewStream(reader), socket: &tcp.Socket{Conn: n.dial().Conn}}
	ask := func(request *kmsg.MetadataRequest) (seen string) {
		response, err := c.metadata(t.Context(), request)
		must(t, err)
		decoded := kmsg.MetadataResponse{Version: request.Version}
		must(t, decoded.ReadFrom(response.AppendTo(nil)))
		for _, topic := range decoded.Topics {
			seen += fmt.Sprintf("%s:%d:%d ", *cmp.Or(topic.Topic, new("")), topic.ErrorCode, len(topic.Partitions))
		}
		return seen
	}
	equal(t, ask(metadataOf(12)), "ours:0:1 ")
	named := metadataOf(12, "missing", "ours2", "theirs")
	named.Topics = append(named.Topics, kmsg.MetadataRequestTopic{TopicID: theirs}, kmsg.MetadataRequestTopic{TopicID: [16]byte{1}})
	equal(t, ask(named), "missing:29:0 ours2:3:0 theirs:29:0 :29:0 :29:0 ")
}
