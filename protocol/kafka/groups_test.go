package kafka

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

func joinOf(version int16, member string) *kmsg.JoinGroupRequest {
	metadata := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"a"}}
	return &kmsg.JoinGroupRequest{
		Version: version, Group: "g", MemberID: member, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: metadata.AppendTo(nil)}},
	}
}

func syncOf(version int16, joined *kmsg.JoinGroupResponse, assignment string) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: version, Group: "g", Generation: joined.Generation, MemberID: joined.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte(assignment)}},
	}
}

func commitOf(version int16, member string, generation int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: version, Group: "g", MemberID: member, Generation: generation, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "a", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, Metadata: new("m")}, {Partition: 9}}},
	}}
}

func fetchOffsetOf(version int16, stable bool) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Version: version, RequireStable: stable, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "a", Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "a", Partitions: []int32{0}}}}},
	}
}

func (c *client) committed(version int16, stable bool) outcome {
	response := c.call(fetchOffsetOf(version, stable)).(*kmsg.OffsetFetchResponse)
	if version >= 8 {
		p := response.Groups[0].Topics[0].Partitions[0]
		return outcome{p.ErrorCode, p.Offset}
	}
	p := response.Topics[0].Partitions[0]
	return outcome{p.ErrorCode, p.Offset}
}

func TestEveryVersionOfAGroupsRequests(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c := n.dial()
	c.metadata(1, "a")
	for step := range int16(10) {
		v := func(key kmsg.Key) int16 {
			a, _ := findAPI(key)
			return min(step, a.versionMax)
		}
		found := c.call(&kmsg.FindCoordinatorRequest{Version: v(kmsg.FindCoordinator), CoordinatorKey: "g", CoordinatorKeys: []string{"g"}}).(*kmsg.FindCoordinatorResponse)
		if step >= 4 {
			found.Host, found.Port = found.Coordinators[0].Host, found.Coordinators[0].Port
		}
		equal(t, fmt.Sprint(found.Host, ":", found.Port), n.address)
		equal(t, c.committed(v(kmsg.OffsetFetch), false), stored(-1))

		joined := c.call(joinOf(step, "")).(*kmsg.JoinGroupResponse)
		if step >= 4 {
			equal(t, joined.ErrorCode, 79)
			joined = c.call(joinOf(step, joined.MemberID)).(*kmsg.JoinGroupResponse)
		}
		id := joined.MemberID
		equal(t, fmt.Sprintln(joined.ErrorCode, joined.Generation, joined.LeaderID, *joined.Protocol, len(joined.Members)), fmt.Sprintln(0, 1, id, "range", 1))
		equal(t, string(c.call(syncOf(v(kmsg.SyncGroup), joined, "mine")).(*kmsg.SyncGroupResponse).MemberAssignment), "mine")
		for generation, code := range []int16{22, 0} {
			equal(t, c.call(&kmsg.HeartbeatRequest{Version: v(kmsg.Heartbeat), Group: "g", MemberID: id, Generation: int32(generation)}).(*kmsg.HeartbeatResponse).ErrorCode, code)
		}

		// Version 0 cannot name a member.
		partitions := c.call(commitOf(max(1, v(kmsg.OffsetCommit)), id, 1, 7)).(*kmsg.OffsetCommitResponse).Topics[0].Partitions
		equal(t, fmt.Sprint(partitions[0].ErrorCode, partitions[1].ErrorCode), "0 3")
		equal(t, c.committed(v(kmsg.OffsetFetch), true), stored(7))
		all := c.call(&kmsg.OffsetFetchRequest{Version: max(2, min(step, 7)), Group: "g"}).(*kmsg.OffsetFetchResponse)
		equal(t, *all.Topics[0].Partitions[0].Metadata, "m")
		deletion := &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "a", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
		equal(t, c.call(deletion).(*kmsg.OffsetDeleteResponse).Topics[0].Partitions[0].ErrorCode, 86)

		for filter, count := range map[string]int{"STABLE": 1, "Empty": 0} {
			listed := c.call(&kmsg.ListGroupsRequest{Version: v(kmsg.ListGroups), StatesFilter: []string{filter}}).(*kmsg.ListGroupsResponse)
			equal(t, len(listed.Groups) == count || step < 4 && len(listed.Groups) == 1, true)
		}
		described := c.call(&kmsg.DescribeGroupsRequest{Version: v(kmsg.DescribeGroups), Groups: []string{"g", "g", "other"}}).(*kmsg.DescribeGroupsResponse).Groups
		m := described[0].Members[0]
		equal(t, fmt.Sprintln(described[0].State, m.ClientID, m.ClientHost, string(m.MemberAssignment), described[1].State), "Stable test /127.0.0.1 mine Dead\n")
		equal(t, described[1].ErrorCode == 69, step >= 6)
		equal(t, n.metric("lakeward_groups", "stable"), 1)

		deleteGroup := &kmsg.DeleteGroupsRequest{Version: v(kmsg.DeleteGroups), Groups: []string{"g"}}
		equal(t, c.call(deleteGroup).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode, 68)
		equal(t, c.call(&kmsg.LeaveGroupRequest{Version: v(kmsg.LeaveGroup), Group: "g", MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id}}}).(*kmsg.LeaveGroupResponse).ErrorCode, 0)
		c.call(commitOf(v(kmsg.OffsetCommit), "", -1, 8))
		equal(t, c.committed(1, false), stored(8))
		equal(t, c.call(deleteGroup).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode, 0)
	}
	equal(t, n.metric("lakeward_group_memory_bytes"), 0)
	equal(t, c.call(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 2}).(*kmsg.FindCoordinatorResponse).ErrorCode, 42)
}

func TestGroupsAnswerOnlyWhatIsDurable(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	c, watcher := n.dial(), n.dial()
	c.metadata(1, "a")
	held := func(request kmsg.Request, done func() bool) kmsg.Response {
		t.Helper()
		release := n.holdSyncs()
		c.send(request)
		n.await("the request has had its effect", done)
		watcher.send(fetchOffsetOf(7, false))
		c.expectSilence()
		watcher.expectSilence()
		release()
		watcher.receive()
		return c.receive()
	}
	joined := held(joinOf(3, ""), func() bool { return n.metric("lakeward_groups", "syncing") == 1 }).(*kmsg.JoinGroupResponse)
	held(syncOf(3, joined, "mine"), func() bool { return n.metric("lakeward_groups", "stable") == 1 })
	held(commitOf(8, joined.MemberID, 1, 7), func() bool { return n.metric("lakeward_group_offsets") == 1 })
	equal(t, n.afterPowerLoss().dial().committed(8, true), stored(7))

	n.failSync.Store(true)
	equal(t, c.call(commitOf(8, joined.MemberID, 1, 8)).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode, 16)
	equal(t, c.committed(1, false), refused(16))
}

func TestAHeldJoinPinsNothingAndEndsAtShutdown(t *testing.T) {
	t.Parallel()
	n := start(t, &node{})
	leader, c := n.dial(), n.dial()
	leader.metadata(1, "a")
	leader.call(syncOf(3, leader.call(joinOf(3, "")).(*kmsg.JoinGroupResponse), ""))
	large := joinOf(3, "")
	large.Protocols[0].Metadata = make([]byte, 100<<10)
	c.send(produceOf(part{values: "x"}), large)
	c.expect(stored(0))
	n.await("the join is held", func() bool { return n.metric("lakeward_group_members") == 2 })
	n.await("its memory is back", func() bool { return n.metric("lakeward_request_memory_bytes") == 0 })

	// The same for a follower's SyncGroup, in another group.
	first, second := n.dial(), n.dial()
	join := joinOf(3, "")
	join.Group = "other"
	rejoin := *join
	rejoin.MemberID = first.call(join).(*kmsg.JoinGroupResponse).MemberID
	second.send(join)
	n.await("the second has joined", func() bool { return n.metric("lakeward_group_members") == 4 })
	first.call(&rejoin)
	sync := syncOf(3, second.receive().(*kmsg.JoinGroupResponse), strings.Repeat("x", 100<<10))
	sync.Group = "other"
	second.send(sync)
	n.await("the sync is read", func() bool { return n.metric("lakeward_kafka_requests_total", "SyncGroup") == 2 })
	second.expectSilence()
	n.await("its memory is back", func() bool { return n.metric("lakeward_request_memory_bytes") == 0 })

	n.stopDoor()
	equal(t, c.receive().(*kmsg.JoinGroupResponse).ErrorCode, 16)
	equal(t, second.receive().(*kmsg.SyncGroupResponse).ErrorCode, 16)
}

func TestARequestAboutAGroupCannotMultiplyItsCost(t *testing.T) {
	t.Parallel()
	c := start(t, &node{}).dial()
	c.metadata(1, "a")
	c.call(commitOf(8, "", -1, 7))
	request := fetchOffsetOf(7, false)
	asked := kmsg.OffsetFetchRequestTopic{Topic: "a", Partitions: make([]int32, 1000)}
	request.Topics = []kmsg.OffsetFetchRequestTopic{asked, asked, {Topic: strings.Repeat("x", 100_000), Partitions: []int32{0}}}
	topics := c.call(request).(*kmsg.OffsetFetchResponse).Topics
	equal(t, fmt.Sprint(len(topics[0].Partitions), topics[0].Partitions[0].Offset, len(topics[1].Topic)), fmt.Sprint(1, 7, topicBytesKept))

	request.Topics = []kmsg.OffsetFetchRequestTopic{} // None is not all.
	equal(t, len(c.call(request).(*kmsg.OffsetFetchResponse).Topics), 0)

	leave := &kmsg.LeaveGroupRequest{Version: 5, Group: "g", Members: make([]kmsg.LeaveGroupRequestMember, 2001)}
	equal(t, c.call(leave).(*kmsg.LeaveGroupResponse).ErrorCode, 42)
}

func TestAGroupBelongsToWhoLoggedIn(t *testing.T) {
	t.Parallel()
	all := []string{"*"}
	users := authtest.UsersFile(t, auth.User{Name: "ada", Read: all, Write: all}, auth.User{Name: "bo", Read: all, Write: all})
	n := start(t, &node{door: Options{Guard: authtest.Open(t, auth.Options{UsersFile: users})}})
	ada, bo := n.dial().login("ada"), n.dial().login("bo")
	ada.metadata(1, "a")
	ada.call(commitOf(8, "", -1, 7))
	equal(t, ada.committed(1, false), stored(7))
	equal(t, bo.committed(1, false), refused(30))
	equal(t, bo.call(fetchOffsetOf(7, false)).(*kmsg.OffsetFetchResponse).ErrorCode, 30)
	equal(t, bo.call(joinOf(9, "")).(*kmsg.JoinGroupResponse).ErrorCode, 30)
	found := bo.call(&kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "g"}).(*kmsg.FindCoordinatorResponse)
	equal(t, strings.Contains(*found.ErrorMessage, "it belongs to another principal"), true)
	producer := bo.initTransactions("x", 60_000, -1, -1)
	equal(t, (&transactor{client: bo, name: "x", id: producer.ProducerID}).addGroup(), 30)
	equal(t, n.metric("lakeward_group_refusals_total", "forbidden"), 5)
}

func (p *transactor) addGroup() int16 {
	request := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}
	return p.call(request).(*kmsg.AddOffsetsToTxnResponse).ErrorCode
}

func (p *transactor) sendOffset(version int16, member string, generation int32, offset int64) int16 {
	return p.call(&kmsg.TxnOffsetCommitRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", MemberID: member, Generation: generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "a", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

func TestOffsetsShareTheirTransactionsFate(t *testing.T) {
	t.Parallel()
	var skipped atomic.Int64
	n := start(t, &node{broker: broker.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }}})
	p := n.transactor("x")
	send := func(offset int64) {
		t.Helper()
		equal(t, p.addGroup(), 0)
		equal(t, p.sendOffset(int16(offset%4), "", -1, offset), 0)
		equal(t, p.committed(7, true), refused(88))
	}
	restart := func() { n = n.afterPowerLoss(); p = p.on(n) }

	equal(t, p.sendOffset(3, "", -1, 1), 48)
	send(1)
	p.write("a", "one", 0)
	restart()
	equal(t, p.committed(8, true), refused(88))
	equal(t, p.committed(8, false), stored(-1))
	equal(t, p.end(commit), 0)
	equal(t, p.sendOffset(3, "", -1, 2), 48)
	restart()
	equal(t, n.values(), "one")
	equal(t, p.committed(7, true), stored(1))

	send(2)
	equal(t, p.end(abort), 0)
	equal(t, p.committed(7, true), stored(1))

	send(3)
	zombie := p
	p = n.transactor("x")
	equal(t, zombie.addGroup(), 90)
	equal(t, zombie.sendOffset(3, "", -1, 3), 47)
	equal(t, p.committed(7, true), stored(1))

	send(4)
	skipped.Store(int64(2 * time.Hour))
	n.await("the time-out", func() bool { return p.committed(7, true).code == 0 })
	restart()
	equal(t, p.end(commit), 90)
	equal(t, p.committed(7, true), stored(1))

	// A member that has lost its place cannot commit through its producer either.
	p = n.transactor("x")
	joined := p.call(joinOf(3, "")).(*kmsg.JoinGroupResponse)
	p.call(syncOf(3, joined, ""))
	equal(t, p.addGroup(), 0)
	equal(t, p.sendOffset(3, joined.MemberID, 0, 5), 22)
	equal(t, p.sendOffset(3, "gone", 1, 5), 25)
	equal(t, p.sendOffset(3, joined.MemberID, 1, 6), 0)
	equal(t, p.end(commit), 0)
	equal(t, p.committed(7, true), stored(6))
}

func FuzzSubscription(f *testing.F) {
	f.Add(joinOf(0, "").Protocols[0].Metadata)
	f.Fuzz(func(t *testing.T, data []byte) {
		var metadata kmsg.ConsumerMemberMetadata
		if got := subscription(data); got != nil && metadata.ReadFrom(data) == nil && !slices.Equal(got, metadata.Topics) {
			t.Errorf("got %q, want %q", got, metadata.Topics)
		}
	})
}
