package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
	"lakeward/protocol/internal/tcp"
)

const (
	// metadataTopicsMax bounds the topics or resources that one request names.
	metadataTopicsMax = 1 << 15
	// freeAnswerBytes is the largest answer that needs no memory from the
	// budget, so that producers keep their metadata however loaded the server is.
	freeAnswerBytes  = 128 << 10
	softwareBytesMax = 64
)

// softwareOf returns the library that an ApiVersions request names, from version 3.
func softwareOf(h header, body decoder) string {
	if !h.flexible {
		return ""
	}
	name := body.text()
	return string(name[:min(len(name), softwareBytesMax)])
}

// checkCount refuses a list that is too long before kmsg allocates it. All these
// requests begin with theirs.
func checkCount(h header, body decoder) error {
	switch h.key {
	case kmsg.Metadata, kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteTopics, kmsg.DeleteRecords,
		kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.DescribeGroups, kmsg.DeleteGroups:
		if body.length() > metadataTopicsMax {
			return malformed("its %s request names more than %d topics or groups", h.key.Name(), metadataTopicsMax)
		}
	}
	return nil
}

// sizedResponse is an answer that can be far larger than its request. It is
// filled in only once there is memory for it.
type sizedResponse struct {
	kmsg.Response
	// bytes is at least its encoded size.
	bytes int
	fill  func()
}

func (r sizedResponse) AppendTo(dst []byte) []byte {
	r.fill()
	return r.Response.AppendTo(append(make([]byte, 0, len(dst)+r.bytes), dst...))
}

// send queues the answer to a request that holds lease. A large answer is
// charged to the budget until it is written, and the connection reads nothing
// meanwhile.
func (c *connection) send(ctx context.Context, h header, response kmsg.Response, lease *broker.Lease) error {
	if held, ok := response.(heldResponse); ok {
		lease.Release()
		response = held.wait(ctx)
	}
	sized, _ := response.(sizedResponse)
	large := sized.bytes > freeAnswerBytes
	if large {
		lease.Release() // Or it might wait for its own memory.
		// It exists as structures, encoded, and in the writer's buffer.
		const copies = 3
		var err error
		if lease, err = c.server.broker.Reserve(ctx, time.Now().Add(c.server.options.stallTimeout), copies*sized.bytes); err != nil {
			return tcp.Dropf("overloaded", "%v", err)
		}
		defer lease.Release()
	}
	encoded := appendResponse(nil, h, response)
	if !large {
		lease.Release()
	}
	if err := c.enqueue(ctx, answer{encoded: encoded, weight: int64(len(encoded) / weightBytes)}); err != nil || !large {
		return err
	}
	// The writer gives all room back once it has written, or failed.
	if err := c.room.Acquire(context.WithoutCancel(ctx), pendingWeightMax); err != nil {
		return err
	}
	c.room.Release(pendingWeightMax)
	return nil
}
