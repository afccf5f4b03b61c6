package kafka

import (
	"context"
	"net"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/group"
)

// joinGroup is answered when the group's next generation begins. Version 0 has no
// rebalance time-out, from 4 a client is given its id before it joins, and from 9
// a static leader that comes back can be told not to assign.
func (c *connection) joinGroup(_ context.Context, request *kmsg.JoinGroupRequest) (kmsg.Response, error) {
	host, _, _ := net.SplitHostPort(c.socket.Conn.RemoteAddr().String())
	join := group.Join{
		Group: request.Group, Identity: group.Identity{Member: request.MemberID, Instance: orEmpty(request.InstanceID)},
		ProtocolType: request.ProtocolType, TakesID: request.Version >= 4, CanSkipAssignment: request.Version >= 9,
		Profile: group.Profile{
			Client: c.client, Host: "/" + host,
			SessionTimeout:   time.Duration(request.SessionTimeoutMillis) * time.Millisecond,
			RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		},
	}
	for _, p := range request.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: p.Metadata})
	}
	if request.ProtocolType == "consumer" && len(join.Protocols) > 0 {
		join.Topics = subscription(join.Protocols[0].Metadata)
	}
	wait := c.stream.Groups().Join(join)

	response := request.ResponseKind().(*kmsg.JoinGroupResponse)
	response.MemberID = request.MemberID
	return heldResponse{response, func(ctx context.Context) kmsg.Response {
		joined, err := wait(ctx)
		if joined.Member != "" {
			response.MemberID = joined.Member
		}
		if response.ErrorCode = codeOf(err); err != nil {
			response.Generation = -1
			return response
		}
		response.Generation, response.LeaderID, response.SkipAssignment = joined.Generation, joined.Leader, joined.SkipAssignment
		response.ProtocolType, response.Protocol = &joined.ProtocolType, &joined.Protocol
		return sizedResponse{response, membersBytes(joined.Members), func() {
			for _, m := range joined.Members {
				response.Members = append(response.Members, kmsg.JoinGroupResponseMember{MemberID: m.Member, InstanceID: orNull(m.Instance), ProtocolMetadata: m.Metadata})
			}
		}}
	}}, nil
}

// subscription returns the topics with which every version of a consumer's metadata begins, or nil.
func subscription(metadata []byte) []string {
	d := decodeBytes(metadata)
	d.skip(2)
	count, topics := d.length(), []string{}
	if count > metadataTopicsMax {
		return nil
	}
	for range count {
		topic := d.text()
		if d.err != nil || !utf8.Valid(topic) {
			return nil
		}
		topics = append(topics, string(topic))
	}
	if d.err != nil {
		return nil
	}
	return topics
}
