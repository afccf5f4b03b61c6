package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/importer"
	"lakeward/internal/lakereader"
	"lakeward/internal/sender"
	"lakeward/internal/sender/input"
	"lakeward/internal/store"
	"lakeward/internal/tail"
)

// balanced starts two nodes, the second with a clock that is behind, and returns
// a client whose every request goes to the other one.
func balanced(t *testing.T, shared vfs.FS, behind time.Duration) (*http.Client, [2]*Node) {
	etcd := simulated.New()
	var nodes [2]*Node
	for i := range nodes {
		o := inLake(t, shared, etcd.Connect())
		o.Now = func() time.Time { return time.Now().Add(-time.Duration(i) * behind) }
		nodes[i], _, _ = run(t, settings(t, "--commit-interval=100ms", "--partitions=3"), o)
	}
	var dials atomic.Int64
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, nodes[(dials.Add(1)-1)%2].HTTPAddress())
	}}}, nodes
}

func TestAnImportThroughABalancerEndsOnceEveryLaneHasCommitted(t *testing.T) {
	t.Parallel()
	source, _, _ := run(t, settings(t, "--partitions=3"), on(vfs.NewMem()))
	shared := vfs.NewMem()
	balancer, nodes := balanced(t, shared, time.Minute)
	producer, err := kgo.NewClient(kgo.SeedBrokers(source.KafkaAddress()), kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	must(t, err)
	defer producer.Close()
	for count := 0; count < 18; {
		for range 9 {
			count++
			must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf(`{"n":%d}`, count))).FirstErr())
		}
		_, err := importer.Run(t.Context(), importer.Options{
			Source: []kgo.Opt{kgo.SeedBrokers(source.KafkaAddress())}, Server: importer.Server{Client: balancer, URL: "http://localhost"},
			Topics: []string{"t"}, Notice: func(string) {}, Progress: func(importer.Progress) {},
		})
		must(t, err)
		if rows := stored(t, shared); len(rows) != count || len(slices.Compact(slices.Sorted(slices.Values(rows)))) != count {
			t.Fatalf("after %d records the table holds %q", count, rows)
		}
	}
	for _, n := range nodes {
		if strings.Contains(get(t, n.HTTPAddress(), "/metrics"), `lakeward_cluster_moves_total{kind="cursors"} 0`) {
			t.Error("the cursors did not move both ways")
		}
	}
}

func TestSendKeepsItsOrderOnANodeWhoseClockIsBehind(t *testing.T) {
	t.Parallel()
	shared := vfs.NewMem()
	balancer, nodes := balanced(t, shared, time.Second)
	const records = 150 // They take two requests.
	var lines strings.Builder
	for n := range records {
		fmt.Fprintf(&lines, `{"n":%d,"padding":"%010000d"}`+"\n", n, 0)
	}
	file := filepath.Join(t.TempDir(), "records.jsonl")
	must(t, os.WriteFile(file, []byte(lines.String()), 0o600))
	reader, err := input.NewReader(input.Options{}, nil)
	must(t, err)
	_, err = sender.Run(t.Context(), sender.Options{
		Client: balancer, Server: "http://localhost", Topic: "t", Reader: reader, Files: []string{file},
		RetryFor: time.Minute, Notice: func(string) {}, Progress: func(_, _ int64) {},
	})
	must(t, err)
	for _, n := range nodes {
		await(t, "the commit", func() bool { return len(n.Tables()) > 0 && n.Tables()[0].PendingRecords == 0 })
	}
	table, err := lakereader.Open(t.Context(), store.Local(shared, "/lake"), "t")
	must(t, err)
	ingested := make([]time.Time, records)
	must(t, table.Rows(t.Context(), lakereader.Options{}, func(data []byte) error {
		var row struct {
			N    int
			Meta struct {
				IngestedAt time.Time `json:"ingested_at"`
			} `json:"_meta"`
		}
		err := json.Unmarshal(data, &row)
		ingested[row.N] = row.Meta.IngestedAt
		return err
	}))
	if ingested[0].IsZero() || !slices.IsSortedFunc(ingested, time.Time.Compare) {
		t.Errorf("the records were ingested at %v", slices.Compact(ingested))
	}
}

func TestATailIsRefusedForGood(t *testing.T) {
	t.Parallel()
	n, _, _ := run(t, settings(t), inLake(t, vfs.NewMem(), simulated.New().Connect()))
	err := tail.Follow(t.Context(), tail.Options{
		Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, Server: "http://" + n.HTTPAddress(), Table: "t",
		RetryFor: time.Minute, Notice: func(text string) { t.Error(text) },
	}, io.Discard)
	if err == nil || !strings.HasPrefix(err.Error(), "consumers and tails are not served by a pool") {
		t.Errorf("got %v", err)
	}
}
