//go:build interop && linux

package peers

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/bench"
)

// queueOf has bodies for any number of senders to take.
func queueOf(bodies [][]byte) <-chan []byte {
	queue := make(chan []byte, len(bodies))
	for _, body := range bodies {
		queue <- body
	}
	close(queue)
	return queue
}

// byHTTP posts JSON Lines, with as many requests in flight as the Kafka producers have.
func (s *sitting) byHTTP(j job) door {
	bodies := j.Bodies(func(body, row []byte) []byte { return append(append(body, row...), '\n') })
	return func(l bench.Load) func(context.Context) error {
		senders, url, queue := l.Connections*bench.MaxInFlight, s.lakeward().HTTPURL+"/v1/tables/"+l.Topic, queueOf(bodies)
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
		return func(ctx context.Context) error {
			defer client.CloseIdleConnections()
			group, ctx := errgroup.WithContext(ctx)
			for range senders {
				group.Go(func() error {
					for body := range queue {
						if err := post(ctx, client, url, body); err != nil {
							return err
						}
					}
					return nil
				})
			}
			return group.Wait()
		}
	}
}

// post tries again for a minute while the server is too busy.
func post(ctx context.Context, client *http.Client, url string, body []byte) error {
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-ndjson")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable
		switch {
		case err != nil, response.StatusCode == http.StatusOK:
			return err
		case !busy || time.Since(start) > time.Minute:
			return fmt.Errorf("POST %s: %s: %s", url, response.Status, answer)
		}
	}
}

// The numbers of Zerobus's fields.
const (
	createStreamField, ingestBatchField             = 1, 3
	tableNameField, descriptorField, formatField    = 1, 3, 4
	offsetField, protobufBatchField, jsonBatchField = 1, 2, 3
	recordsField, acknowledgementField              = 1, 2
	protobufFormat, jsonFormat                      = 1, 2
)

func appendBytesField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

func appendNumberField(dst []byte, number protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(value))
}

// encoded lets gRPC send messages that were made before the clock started, in parts.
type encoded struct{}

func (encoded) Name() string { return "proto" }

func (encoded) Marshal(parts any) (data mem.BufferSlice, _ error) {
	for _, part := range parts.([][]byte) {
		data = append(data, mem.SliceBuffer(part))
	}
	return data, nil
}

func (encoded) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}

// byGRPC opens an ephemeral stream on each connection.
func (s *sitting) byGRPC(j job) door {
	bodies := j.Bodies(func(body, row []byte) []byte { return appendBytesField(body, recordsField, row) })
	format, batchField := appendNumberField(nil, formatField, jsonFormat), protowire.Number(jsonBatchField)
	if j.data.Format == bench.Protobuf {
		format, batchField = appendBytesField(appendNumberField(nil, formatField, protobufFormat), descriptorField, s.descriptor(j.data)), protobufBatchField
	}
	return func(l bench.Load) func(context.Context) error {
		ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(s.Context(), "x-databricks-zerobus-table-name", l.Topic))
		var closers []io.Closer
		var streams []grpc.ClientStream
		for range l.Connections {
			connection, err := grpc.NewClient(s.lakeward().GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
			must(s, err)
			stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
				"/databricks.zerobus.Zerobus/EphemeralStream", grpc.ForceCodecV2(encoded{}))
			must(s, err)
			must(s, stream.SendMsg([][]byte{appendBytesField(nil, createStreamField, append(appendBytesField(nil, tableNameField, []byte(l.Topic)), format...))}))
			must(s, stream.RecvMsg(new([]byte)))
			closers, streams = append(closers, connection), append(streams, stream)
		}
		return func(context.Context) error {
			var group errgroup.Group
			queue := queueOf(bodies)
			for _, stream := range streams {
				group.Go(func() error { return feed(stream, batchField, queue) })
			}
			err := group.Wait()
			cancel()
			for _, c := range closers {
				_ = c.Close()
			}
			return err
		}
	}
}

func (s *sitting) descriptor(data bench.Data) []byte {
	schemas, err := data.Schemas(s.Context())
	must(s, err)
	var set descriptorpb.FileDescriptorSet
	must(s, proto.Unmarshal(schemas.DescriptorSet, &set))
	descriptor, err := proto.Marshal(set.File[len(set.File)-1].MessageType[0])
	must(s, err)
	return descriptor
}

// feed keeps as many batches unacknowledged as a Kafka producer does.
func feed(stream grpc.ClientStream, batchField protowire.Number, queue <-chan []byte) error {
	sent, acknowledged := 0, 0
	await := func(count int) error {
		for acknowledged < count {
			var response []byte
			if err := stream.RecvMsg(&response); err != nil {
				return err
			}
			// Its two tags and the length between them take a byte each.
			offset, size := protowire.ConsumeVarint(response[min(3, len(response)):])
			if size < 0 || response[0]>>3 != acknowledgementField {
				return fmt.Errorf("%x is no acknowledgement", response)
			}
			acknowledged = int(offset) + 1
		}
		return nil
	}
	for body := range queue {
		if err := await(sent + 1 - bench.MaxInFlight); err != nil {
			return err
		}
		inner := protowire.AppendVarint(protowire.AppendTag(appendNumberField(nil, offsetField, sent), batchField, protowire.BytesType), uint64(len(body)))
		outer := protowire.AppendVarint(protowire.AppendTag(nil, ingestBatchField, protowire.BytesType), uint64(len(inner)+len(body)))
		// If this fails, receiving tells why.
		_ = stream.SendMsg([][]byte{outer, inner, body})
		sent++
	}
	return await(sent)
}
