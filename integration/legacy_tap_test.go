package integration

import (
	bytesorder "encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// legacyFormat is what the first message of a partition's records says.
type legacyFormat struct{ Magic, Codec byte }

// legacyTap stands at the address that a server advertises, and notes the
// formats that really cross the wire: clients fall back to others without a word.
type legacyTap struct {
	address string
	mu      sync.Mutex
	formats map[string]map[legacyFormat]bool // by topic
}

func serveBehindLegacyTap(t *testing.T) (*server, *legacyTap) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	tap := &legacyTap{address: listener.Addr().String(), formats: map[string]map[legacyFormat]bool{}}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	s := serve(t, t.TempDir(), "--advertise", tap.address)
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", s.kafka)
			if err != nil {
				_ = client.Close()
				continue
			}
			relays.Go(func() {
				_, _ = io.Copy(client, upstream)
				_ = client.Close()
			})
			relays.Go(func() {
				tap.watch(t, io.TeeReader(client, upstream))
				_ = upstream.Close()
			})
		}
	})
	return s, tap
}

func (tap *legacyTap) watch(t *testing.T, requests io.Reader) {
	const atMagic, atAttributes, atClientID = 16, 17, 8
	order := bytesorder.BigEndian
	for {
		var size uint32
		if bytesorder.Read(requests, order, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(requests, frame); err != nil {
			return
		}
		if kmsg.Key(order.Uint16(frame)) != kmsg.Produce {
			continue
		}
		request := kmsg.ProduceRequest{Version: int16(order.Uint16(frame[2:]))}
		clientIDBytes := max(int16(order.Uint16(frame[atClientID:])), 0)
		if err := request.ReadFrom(frame[atClientID+2+clientIDBytes:]); err != nil {
			t.Errorf("Produce version %d: %v", request.Version, err)
			continue
		}
		tap.mu.Lock()
		for _, topic := range request.Topics {
			if tap.formats[topic.Topic] == nil {
				tap.formats[topic.Topic] = map[legacyFormat]bool{}
			}
			for _, p := range topic.Partitions {
				tap.formats[topic.Topic][legacyFormat{p.Records[atMagic], p.Records[atAttributes] & 7}] = true
			}
		}
		tap.mu.Unlock()
	}
}
