package node_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"lakeward/internal/node"
)

var newFixture = flag.String("fixture", "", "write what this build stores to a new folder of this name in "+fixturesDir)

const (
	// writtenIn is on a file system in memory, so a fixture names no real path.
	writtenIn = "/var/lib/lakeward"

	avroSchema         = `{"type":"record","name":"Row","fields":[{"name":"id","type":"long"},{"name":"name","type":"string"}]}`
	protobufSchema     = `syntax = "proto3"; message Row { int64 id = 1; string name = 2; }`
	protobufDescriptor = `name: "Row"
		field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64}
		field {name: "name" number: 2 label: LABEL_OPTIONAL type: TYPE_STRING}`
)

// TestWritingAFixture keeps the writer working, and what it writes only if it is asked to.
func TestWritingAFixture(t *testing.T) {
	archives := map[string][]byte{}
	for _, durability := range durabilities {
		archives[durability] = writeFixture(t, durability)
	}
	if *newFixture == "" {
		return
	}
	dir := filepath.Join(fixturesDir, *newFixture)
	must(t, os.Mkdir(dir, 0o750)) // One that exists is never written again.
	for durability, data := range archives {
		must(t, os.WriteFile(filepath.Join(dir, durability+".tar.gz"), data, 0o600))
	}
}

func writeFixture(t *testing.T, durability string) []byte {
	disk, f := vfs.NewCrashableMem(), &facts{Rows: map[string][]string{}}
	var tablesFail atomic.Bool
	o := node.Options{
		Now: clockFrom(time.Date(2026, time.January, 31, 10, 0, 0, 0, time.UTC)), SnapshotBytes: 4 << 20,
		FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if name, ok := strings.CutPrefix(op.Path, writtenIn+"/lake/"); ok && tablesFail.Load() && !strings.HasPrefix(name, "_lakeward") {
				return errorfs.ErrInjected
			}
			return nil
		})),
	}
	// The restart moves what is stored so far from Pebble's log to its tables, or to an earlier epoch.
	s := serve(t, writtenIn, durability, o, f)
	s.storeCommitted()
	must(t, s.stop())

	s = serve(t, writtenIn, durability, o, f)
	// One commit has landed, and is neither confirmed nor copied to the rejected table.
	s.produce(&f.Producer, "orders", uncompressed, s.json("orders"), s.broken("orders"))
	s.await("a commit", func() bool { return s.table("orders").Version >= 1 })
	tablesFail.Store(true)
	s.storeTransactions()
	s.storeSchemas()
	s.storeAtOtherDoors()
	s.produce(s.newProducer(""), "notes", uncompressed, s.noted("notes", `{"kept":"as text"}`))
	s.produce(&f.Producer, "orders", uncompressed, s.bulky("orders"))
	if durability == "lake" {
		s.await("a snapshot", func() bool {
			s.commitOffset()
			floors, _ := disk.List(writtenIn + "/lake/_lakeward/wal/0/floors")
			return slices.ContainsFunc(floors, func(name string) bool { return strings.HasPrefix(name, "000000000002-") })
		})
	}
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		f.Batch, f.Offset = s.produce(&f.Producer, "orders", codec, s.json("orders"), s.broken("orders"), s.json("orders"))
	}

	f.Killed = o.Now()
	left := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
	s.node.Abort()
	_ = s.stop()
	if durability == "lake" {
		must(t, left.RemoveAll(writtenIn+"/data"))
	}
	return pack(t, left, f)
}

func (s *server) storeCommitted() {
	create := &kmsg.CreateTopicsRequest{TimeoutMillis: int32(patience.Milliseconds())}
	for _, name := range []string{"orders", "held", "payments", "notes", "visits", "parcels", "events", "sensors", "main.shop.clicks", "main.shop.carts"} {
		topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 2, ReplicationFactor: 1}
		if name == "notes" {
			topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "lakeward.format", Value: new("text")}}
		}
		create.Topics = append(create.Topics, topic)
	}
	for _, created := range s.call(create).(*kmsg.CreateTopicsResponse).Topics {
		s.accepted(created.ErrorCode)
	}
	s.facts.Producer = *s.newProducer("")
	s.produce(&s.facts.Producer, "orders", uncompressed, s.json("orders"), s.broken("orders"))
	other := s.newProducer("")
	s.produce(other, "held", uncompressed, s.json("held"))
	s.await("the first commit", func() bool { return s.table("held").Version >= 0 })
	s.request("POST", "/v1/tables/held/pause", "")
	s.produce(other, "held", uncompressed, s.json("held"))
	s.produce(other, "held", uncompressed, s.bulky("held"))
	s.commitOffset()
}

func (s *server) commitOffset() {
	commit := &kmsg.OffsetCommitRequest{Version: 5, Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, Metadata: new("kept")}}},
	}}
	s.accepted(s.call(commit).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (s *server) storeTransactions() {
	begin := func(id string, values ...[]byte) producer {
		p := s.newProducer(id)
		add := &kmsg.AddPartitionsToTxnRequest{TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "payments", Partitions: []int32{0}}}}
		s.accepted(s.call(add).(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode)
		for _, value := range values {
			s.produce(p, "payments", uncompressed, value)
		}
		return *p
	}
	f := s.facts
	f.Open = begin("open", s.json("payments"), s.bulky("payments"))
	f.OpenRows, f.Rows["payments"] = f.Rows["payments"], nil
	s.endTransaction(begin("aborted", []byte(`{"id":0,"name":"aborted"}`)), false)
	s.endTransaction(begin("committed", s.json("payments"), s.bulky("payments")), true)

	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: "open", ProducerID: f.Open.ID, ProducerEpoch: f.Open.Epoch, Group: "copiers"}
	s.accepted(s.call(add).(*kmsg.AddOffsetsToTxnResponse).ErrorCode)
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: "open", ProducerID: f.Open.ID, ProducerEpoch: f.Open.Epoch, Group: "copiers",
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 2, Metadata: new("staged")}}}}}
	s.accepted(s.call(commit).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

func (s *server) storeSchemas() {
	register := func(topic, kind, text string) (id int, frame []byte) {
		var answer struct{ ID int }
		body := fmt.Sprintf(`{"schemaType":%q,"schema":%q}`, kind, text)
		must(s.T, json.Unmarshal([]byte(s.request("POST", "/subjects/"+topic+"-value/versions", body)), &answer))
		return answer.ID, binary.BigEndian.AppendUint32([]byte{0}, uint32(answer.ID))
	}
	id, frame := register("visits", "AVRO", avroSchema)
	s.facts.SchemaID = id
	s.produce(s.newProducer(""), "visits", uncompressed, slices.Concat(frame, s.avro("visits")))
	const firstMessage = 0
	_, frame = register("parcels", "PROTOBUF", protobufSchema)
	s.produce(s.newProducer(""), "parcels", uncompressed, slices.Concat(frame, []byte{firstMessage}, s.protobuf("parcels")))
}

func (s *server) storeAtOtherDoors() {
	f := s.facts
	f.Keyed, f.Unreleased = string(s.json("events")), string(s.json("sensors"))
	s.postKeyed(f.Keyed)
	s.publishUnreleased(f.Unreleased)

	const create, protobufType, avroType = 1, 1, 4
	persist := func(table string, schema []byte, recordType int, first []byte) (id string) {
		stream := s.openStream()
		created := stream(bytesField(create, bytesField(1, slices.Concat(bytesField(1, []byte(table)), varintField(4, recordType), schema))))
		stream(first)
		return string(firstField(firstField(created)))
	}
	f.Stream = persist("main.shop.clicks", bytesField(5, []byte(avroSchema)), avroType, streamRecord(0, avroRecord, s.avro("main.shop.clicks")))
	var message descriptorpb.DescriptorProto
	must(s.T, prototext.Unmarshal([]byte(protobufDescriptor), &message))
	descriptor, err := proto.Marshal(&message)
	must(s.T, err)
	persist("main.shop.carts", bytesField(3, descriptor), protobufType, streamRecord(0, protobufRecord, s.protobuf("main.shop.carts")))
}

// pack returns a .tar.gz of the files and the facts.
func pack(t *testing.T, disk vfs.FS, f *facts) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	add := func(name string, data []byte) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data)), ModTime: f.Killed}))
		_, err := w.Write(data)
		must(t, err)
	}
	var walk func(name string)
	walk = func(name string) {
		at := path.Join(writtenIn, name)
		info, err := disk.Stat(at)
		must(t, err)
		if info.IsDir() {
			names, err := disk.List(at)
			must(t, err)
			for _, inner := range slices.Sorted(slices.Values(names)) {
				walk(path.Join(name, inner))
			}
			return
		}
		file, err := disk.Open(at)
		must(t, err)
		data, err := io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
		add(name, data)
	}
	walk("")
	text, err := json.MarshalIndent(f, "", "  ")
	must(t, err)
	add("facts.json", text)
	must(t, errors.Join(w.Close(), zipped.Close()))
	return packed.Bytes()
}
