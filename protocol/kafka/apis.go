package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/broker"
)

type api struct {
	key                                  kmsg.Key
	versionMin, versionMax, flexibleFrom int16
	// bytesMax is small because kmsg allocates an array by its announced
	// length, which it bounds only by the bytes that are left.
	bytesMax int
}

// apis is what ApiVersions advertises. librdkafka switches features on by
// exact versions: gzip and snappy by Produce 0, lz4 by FindCoordinator 0,
// record batches by Fetch 4, zstd by Fetch 10, idempotence by InitProducerId 0.
var apis = [...]api{
	{kmsg.Produce, 0, 11, 9, 0},
	{kmsg.Fetch, 4, 12, 12, 64 << 10},
	{kmsg.ListOffsets, 1, 6, 6, 64 << 10},
	{kmsg.Metadata, 0, 12, 9, 1 << 20},
	{kmsg.FindCoordinator, 0, 4, 3, 64 << 10},
	// Version 5 would have us check which node the client expects.
	{kmsg.ApiVersions, 0, 4, 3, 64 << 10},
	{kmsg.InitProducerID, 0, 4, 2, 64 << 10},
}

// controlAmplification is how many times its size a request other than
// Produce is charged, for its decoded form and its answer.
const controlAmplification = 32

func findAPI(key kmsg.Key) (api, bool) {
	for _, a := range apis {
		if a.key == key {
			return a, true
		}
	}
	return api{}, false
}

func (a api) serves(version int16) bool { return a.versionMin <= version && version <= a.versionMax }

// control handles every request but Produce. A small one needs no memory from
// the budget, so clients keep their metadata however loaded the server is.
func (c *connection) control(ctx context.Context, api api, start []byte, size int) error {
	frame := start
	var lease *broker.Lease
	var err error
	if size == len(start) {
		_, err = c.input.Discard(size)
	} else {
		deadline := time.Now().Add(c.server.options.StallTimeout)
		if lease, err = c.server.broker.Reserve(ctx, deadline, size*controlAmplification); err != nil {
			return &dropError{"overloaded", err.Error()}
		}
		defer lease.Release()
		c.socket.continueRequest(lease)
		frame, err = lease.Fill(c.input, size)
	}
	if err != nil {
		return err
	}

	d := decodeBytes(frame)
	h, _ := d.header()
	if d.err != nil {
		return d.err
	}
	response, err := c.respond(ctx, api, h, d)
	if err != nil {
		return err
	}
	encoded := appendResponse(nil, h, response)
	lease.Release()
	return c.enqueue(ctx, answer{encoded: encoded, weight: int64(len(encoded) / weightBytes)})
}

func (c *connection) respond(ctx context.Context, api api, h header, body decoder) (kmsg.Response, error) {
	if h.key == kmsg.ApiVersions {
		return apiVersions(api, h.version), nil
	}
	if count := body; h.key == kmsg.Metadata && count.length() > metadataTopicsMax {
		return nil, malformed("it asked for the metadata of more than %d topics by name", metadataTopicsMax)
	}
	request := h.key.Request()
	request.SetVersion(h.version)
	if err := request.ReadFrom(body.data); err != nil {
		return nil, malformed("its %s request, version %d, cannot be decoded: %v", h.key.Name(), h.version, err)
	}
	switch request := request.(type) {
	case *kmsg.MetadataRequest:
		return c.metadata(ctx, request)
	case *kmsg.InitProducerIDRequest:
		return c.initProducerID(ctx, request), nil
	case *kmsg.FindCoordinatorRequest:
		return findCoordinator(request), nil
	case *kmsg.ListOffsetsRequest:
		return listOffsets(request), nil
	default:
		return fetch(request.(*kmsg.FetchRequest)), nil
	}
}

var (
	errAcks        = errors.New("acks must be 0, 1 or all")
	errZstdVersion = errors.New("zstd needs Produce version 7; raise the client's protocol version or use another codec")
)

var codes = []struct {
	err  error
	code *kerr.Error
}{
	// NOT_ENOUGH_REPLICAS is the one "not stored, try again" that every client
	// retries. Several drop a batch on the throttling and storage codes.
	{broker.ErrOverloaded, kerr.NotEnoughReplicas},
	{broker.ErrWithheld, kerr.NotEnoughReplicas},
	{broker.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{broker.ErrTopicUnavailable, kerr.LeaderNotAvailable},
	{broker.ErrUnknownPartition, kerr.UnknownTopicOrPartition},
	{broker.ErrTopicName, kerr.InvalidTopicException},
	{broker.ErrTooManyTopics, kerr.PolicyViolation},
	{broker.ErrCorrupt, kerr.CorruptMessage},
	{broker.ErrInvalid, kerr.InvalidRecord},
	{broker.ErrTooLarge, kerr.MessageTooLarge},
	{errAcks, kerr.InvalidRequiredAcks},
	{errZstdVersion, kerr.UnsupportedCompressionType},
	{broker.ErrUnsupported, kerr.UnsupportedForMessageFormat},
	{broker.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{broker.ErrAlreadyStored, kerr.DuplicateSequenceNumber},
	{broker.ErrStaleEpoch, kerr.InvalidProducerEpoch},
}

func codeOf(err error) int16 {
	if err == nil {
		return 0
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code.Code
		}
	}
	return kerr.UnknownServerError.Code
}
