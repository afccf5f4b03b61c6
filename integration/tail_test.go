package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	hamba "github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
)

// tail starts lakeward tail. It is a server only in that it is a process.
func (s *server) tail(args ...string) *server {
	return launch(s.t, s.dir, binary, append([]string{"tail", "--server", s.http}, args...)...)
}

func (s *server) awaitTails(count float64) {
	s.t.Helper()
	s.await("the tails", func() bool { return s.metric("lakeward_tails") == count })
}

func (s *server) awaitOutput(text string) {
	s.t.Helper()
	await(s.t, "the output "+text, func() bool {
		ended := !s.running()
		found := strings.Contains(s.stdout.String()+s.stderr.String(), text)
		if ended && !found {
			s.t.Fatalf("it ended without %s:\n%.2000s%s", text, s.stdout.String(), s.stderr.String())
		}
		return found
	})
}

func (s *server) tailedValues() (values []string) {
	for _, record := range decodeAll[struct{ Value json.RawMessage }](s.t, []byte(s.stdout.String())) {
		values = append(values, string(record.Value))
	}
	return values
}

func TestTailDecodesEveryFormat(t *testing.T) {
	t.Parallel()
	const (
		avroSchema = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"pin","type":"string"},
			{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
			{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}]}`
		avroJSON = `{"n":9007199254740993,"pin":"1234","price":1234567890123456789012.10,"at":"2026-01-31T09:30:00Z"}`
		proto    = `syntax = "proto3"; message M { uint64 n = 1; string s = 2; }`
		change   = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"day","type":"int32","name":"io.debezium.time.Date"}]},` +
			`{"field":"source","type":"struct","fields":[{"field":"lsn","type":"int64"}]},{"field":"op","type":"string"}]},"payload":{"after":{"day":1},"source":{"lsn":7},"op":"c"}}`
	)
	s := serve(t, t.TempDir(), "--config", writeFile(t, "config.yaml", fmt.Sprintf(`topics:
  - {match: avsc, schema: %q}
  - {match: proto, schema: %q}
  - {match: masked, columns: pin drop}
  - {match: changes, unwrap: debezium}
  - {match: bytes, format: bytes}
`, writeFile(t, "r.avsc", avroSchema), writeFile(t, "m.proto", proto))))
	price, _ := new(big.Rat).SetString("1234567890123456789012.10")
	avro, err := hamba.Marshal(hamba.MustParse(avroSchema), map[string]any{"n": int64(1<<53 + 1), "pin": "1234", "price": price, "at": time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)})
	must(t, err)
	message := protowire.AppendString(append(protowire.AppendVarint([]byte{1 << 3}, 1<<64-1), 2<<3|2), "a\n\ndata: \u009b")
	const messageJSON = `{"n":18446744073709551615,"s":"a\n\ndata: \u009b"}`
	framed := func(subject string, schema sr.Schema, index []int, payload []byte) []byte {
		prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, srCreate(t, s.srClient(), subject, schema).ID, index)
		must(t, err)
		return append(prefix, payload...)
	}
	framedAvro := framed("a", sr.Schema{Schema: avroSchema}, nil, avro)

	cases := []struct {
		kgo.Record
		want string
	}{
		{kgo.Record{Topic: "mixed", Key: framedAvro, Value: framedAvro}, `"key":` + avroJSON + `,"headers":[],"value":` + avroJSON + "}"},
		{kgo.Record{Topic: "mixed", Value: framed("p", sr.Schema{Type: sr.TypeProtobuf, Schema: proto}, []int{0}, message)}, `"value":` + messageJSON + "}"},
		{kgo.Record{Topic: "mixed", Value: framed("j", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`}, nil, []byte(`{"a": 1.50}`))}, `"value":{"a":1.50}}`},
		{kgo.Record{Topic: "mixed", Value: []byte("\x00\x00\x00\x00\x63x")}, `"value_base64":"AAAAAGN4","error":"schema id 99: `},
		{kgo.Record{Topic: "mixed", Value: framedAvro[:8]}, `"error":"schema id `},
		{kgo.Record{Topic: "mixed", Value: []byte("\x1b[2J\rid: 0\n\nevent: end")}, `"value":"\u001b[2J\u000did: 0\u000a\u000aevent: end"}`},
		{
			kgo.Record{Topic: "mixed", Key: []byte("k"), Timestamp: time.UnixMilli(1500), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("b")}, {Key: "a", Value: []byte{0xff}}}},
			`"timestamp":"1970-01-01T00:00:01.5Z","key":"k","headers":[{"key":"a","value":"b"},{"key":"a","value_base64":"/w=="}],"value":null,"tombstone":true}`,
		},
		{kgo.Record{Topic: "avsc", Value: avro}, `"value":` + avroJSON + "}"},
		{kgo.Record{Topic: "proto", Value: message}, `"value":` + messageJSON + "}"},
		{kgo.Record{Topic: "masked", Value: framedAvro}, `"value":` + strings.Replace(avroJSON, `"pin":"1234",`, "", 1) + `,"dropped":true}`},
		{kgo.Record{Topic: "changes", Value: []byte(change)}, `"value":{"day":"1970-01-02","_op":"c","_source":{"lsn":7}}}`},
		{kgo.Record{Topic: "bytes", Value: []byte("{}")}, `"value_base64":"e30="}`},
	}
	var records []*kgo.Record
	for i := range cases {
		records = append(records, &cases[i].Record)
	}
	must(t, s.client(kgo.AllowAutoTopicCreation()).ProduceSync(patient(t), records...).FirstErr())
	lines := map[string][]string{}
	for i, r := range records {
		if lines[r.Topic] == nil {
			lines[r.Topic] = strings.Split(s.srRun("tail", r.Topic, "--to-end"), "\n")
		}
		if got := lines[r.Topic][r.Offset]; !strings.Contains(got, cases[i].want) || !json.Valid([]byte(got)) || strings.Contains(got, "a fault in Lakeward") {
			t.Errorf("%s:\n got %s\nwant %s", r.Topic, got, cases[i].want)
		}
	}
}

func TestTailShowsOnlyCommittedTransactions(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	tail := s.tail("t", "--count=4")
	tail.awaitOutput("waiting for its first record")
	s.produce("t", `{"n":0}`)
	client := s.client(kgo.TransactionalID("id"), kgo.DefaultProduceTopic("t"))
	begin := func(value string) {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(patient(t), kgo.StringRecord(value)).FirstErr())
	}
	begin(`{"aborted":true}`)
	must(t, client.EndTransaction(patient(t), kgo.TryAbort))
	begin(`{"n":1}`)
	s.produce("t", `{"n":2}`)
	if out := s.srRun("tail", "t", "--to-end"); strings.Count(out, "\n") != 1 {
		t.Errorf("with a transaction open:\n%s", out)
	}
	must(t, client.EndTransaction(patient(t), kgo.TryCommit))
	between := time.Now()
	s.produce("t", `{"n":3}`)
	srWant(t, tail.exitCode(), 0)
	srWant(t, tail.tailedValues(), `[{"n":0} {"n":1} {"n":2} {"n":3}]`)
	if out := s.srRun("tail", "t", "--to-end", "--from", between.Format(time.RFC3339Nano)); strings.Count(out, "\n") != 1 || !strings.Contains(out, `{"n":3}`) {
		t.Errorf("from after the commit:\n%s", out)
	}
}

// throughRestarts sends records while a server is stopped and killed, and checks that each tail prints all of them once.
func throughRestarts(s *server, tails ...*server) *server {
	s.awaitTails(float64(len(tails)))
	var want []string
	for _, end := range []func(*server){(*server).kill, (*server).stop, nil} {
		for range 300 {
			want = append(want, fmt.Sprintf(`{"n":%d}`, len(want)))
		}
		s.produce("t", want[len(want)-300:]...)
		if end != nil {
			end(s)
			s = serve(s.t, s.dir, "--http", strings.TrimPrefix(s.http, "http://"))
		}
	}
	for _, tail := range tails {
		tail.awaitOutput(want[len(want)-1])
		srWant(s.t, tail.tailedValues(), want)
	}
	return s
}

func TestTailGoesOnThroughRestarts(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("t", firstRecord)
	tail := s.tail("t")
	s = throughRestarts(s, tail)

	interrupted := s.tail("t", "--from=-1")
	interrupted.awaitOutput("\n")
	must(t, interrupted.cmd.Process.Signal(syscall.SIGINT))
	srWant(t, fmt.Sprint(interrupted.exitCode(), interrupted.stderr.String()), "0")

	_, err := kadm.NewClient(s.client()).DeleteTopic(patient(t), "t")
	must(t, err)
	tail.awaitOutput(`topic "t" was deleted`)
	srWant(t, tail.exitCode(), 1)
}

func TestTailEndsQuietlyOnAClosedPipe(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("t", firstRecord)
	ctx, cancel := context.WithCancel(patient(t))
	defer cancel()
	read, write, err := os.Pipe()
	must(t, err)
	var stderr transcript
	cmd := command(ctx, s.dir, binary, "tail", "t", "--from=start", "--server", s.http)
	cmd.Stdout, cmd.Stderr = write, &stderr
	must(t, cmd.Start())
	_, err = read.Read(make([]byte, 1))
	must(t, err)
	must(t, read.Close())
	must(t, write.Close())
	if runtime.GOOS != "linux" {
		s.produce("t", firstRecord)
	}
	if err := cmd.Wait(); err != nil || stderr.String() != "" {
		t.Errorf("%v: %s", err, stderr.String())
	}
}

func TestTailWaitsForTheRegistry(t *testing.T) {
	t.Parallel()
	existing := serve(t, t.TempDir(), srUsers(t))
	visit := srRegisterVisit(t, existing.srClient(srLogin("root")), "t-value")
	s := serve(t, t.TempDir(), existing.srExisting()...)
	existing.stop()
	s.produce("t", firstRecord, srEncode(visit.ID, 1), srEncode(visit.ID+1, 2))
	tail := s.tail("t", "--to-end")
	tail.awaitOutput("waiting for the schema registry")
	serve(t, existing.dir, srUsers(t), "--http", strings.TrimPrefix(existing.http, "http://"))
	srWant(t, tail.exitCode(), 0)
	srWant(t, tail.tailedValues(), []string{firstRecord, `{"n":1,"at":{"city":"Oslo"}}`, ""})
}
