package node

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/cluster"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/cluster/lane"
	"lakeward/internal/lakereader"
	"lakeward/internal/store"
)

// inLake gives a node a fresh disk, and the lake on shared.
func inLake(t *testing.T, shared vfs.FS, etcd *simulated.Client) Options {
	o := on(vfs.NewMem())
	if testing.Verbose() {
		o.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	o.Store = func(lake string) store.Store { return store.Local(shared, lake) }
	if etcd != nil {
		o.Coordination = etcd
	}
	return o
}

func produce(t *testing.T, n *Node, numbers ...int) {
	t.Helper()
	producer := client(t, n.KafkaAddress())
	defer producer.Close()
	for _, number := range numbers {
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf(`{"n":%d}`, number))).FirstErr())
	}
}

// awaitStored waits for the numbers from 1 to count, once each.
func awaitStored(t *testing.T, shared vfs.FS, count int) {
	t.Helper()
	await(t, "the rows", func() bool {
		time.Sleep(10 * time.Millisecond)
		_, err := lakereader.Open(t.Context(), store.Local(shared, "/lake"), "t")
		return err == nil && len(stored(t, shared)) >= count
	})
	var want []string
	for number := 1; number <= count; number++ {
		want = append(want, fmt.Sprintf(`{"n":%d,"_rescued":null}`, number))
	}
	if got := slices.Sorted(slices.Values(stored(t, shared))); !slices.Equal(got, want) {
		t.Errorf("the table holds %q", got)
	}
}

// strand leaves a node's second record in its lane: only a quiet table commits at once.
func strand(t *testing.T, n *Node, wait func() error) {
	t.Helper()
	produce(t, n, 1)
	await(t, "the first commit", func() bool { return len(n.Tables()) > 0 && n.Tables()[0].PendingRecords == 0 })
	produce(t, n, 2)
	n.Abort()
	if err := wait(); !errors.Is(err, ErrUncommitted) {
		t.Fatalf("Run returned %v", err)
	}
}

func TestALoneNodeSurvivesTheLossOfItsDisk(t *testing.T) {
	t.Parallel()
	shared := vfs.NewMem()
	n, wait, _ := run(t, settings(t, "--durability=lake", "--commit-interval=1h"), inLake(t, shared, nil))
	strand(t, n, wait)
	run(t, settings(t, "--durability=lake"), inLake(t, shared, nil))
	awaitStored(t, shared, 2)
}

func TestALoneNodeThatIsSealedExits(t *testing.T) {
	t.Parallel()
	shared := vfs.NewMem()
	n, wait, _ := run(t, settings(t, "--durability=lake"), inLake(t, shared, nil))
	run(t, settings(t, "--durability=lake"), inLake(t, shared, nil))
	client(t, n.KafkaAddress()).Produce(t.Context(), kgo.StringRecord("{}"), nil)
	if err := wait(); !errors.Is(err, lane.ErrSealed) || errors.Is(err, ErrUncommitted) {
		t.Errorf("Run returned %v", err)
	}
}

func TestALoneNodeDrainsWhatAPoolHasLeft(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	_, _, stop := run(t, settings(t, "--lease=1m"), inLake(t, shared, etcd.Connect()))
	n, wait, _ := run(t, settings(t, "--lease=1m", "--commit-interval=1h"), inLake(t, shared, etcd.Connect()))
	must(t, stop())
	strand(t, n, wait)
	run(t, settings(t, "--durability=lake"), inLake(t, shared, nil))
	awaitStored(t, shared, 2)
}

func TestAPoolCommitsADeadNodesRecords(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	survivor, _, _ := run(t, settings(t), inLake(t, shared, etcd.Connect()))
	n, wait, _ := run(t, settings(t, "--commit-interval=1h"), inLake(t, shared, etcd.Connect()))
	if first, second := clusterID(t, survivor), clusterID(t, n); first != second {
		t.Errorf("the nodes present the clusters %q and %q", first, second)
	}
	strand(t, n, wait)
	awaitStored(t, shared, 2)
}

func clusterID(t *testing.T, n *Node) string {
	t.Helper()
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client(t, n.KafkaAddress()))
	must(t, err)
	return *response.ClusterID
}

func TestANodeThatLosesItsLaneGoesOnAtTheSamePorts(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	link := etcd.Connect()
	n, _, stop := run(t, settings(t, "--lease=2s", "--grpc=localhost:0", "--mqtt=localhost:0"), inLake(t, shared, link))
	other, _, _ := run(t, settings(t), inLake(t, shared, etcd.Connect()))
	producer := client(t, n.KafkaAddress())
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":1}`)).FirstErr())
	_, over := n.Broker()

	link.Cut()
	link.Lapse()
	<-over
	await(t, "the next term", func() bool { return strings.HasPrefix(fmt.Sprint(n.Ready()), "starting: ") })
	if ready, healthy := get(t, n.HTTPAddress(), "/readyz"), get(t, n.HTTPAddress(), "/healthz"); !strings.HasPrefix(ready, "503 starting: ") || healthy != "200 ok" {
		t.Errorf("without a lane: %q and %q", ready, healthy)
	}
	produce(t, other, 2)

	link.Mend()
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":3}`)).FirstErr())
	if metrics := get(t, n.HTTPAddress(), "/metrics"); !strings.Contains(metrics, "\nlakeward_cluster_lane 0\n") || !strings.Contains(metrics, "\nlakeward_wal_disk_bytes ") {
		t.Errorf("the metrics are\n%s", metrics)
	}
	must(t, stop())
	awaitStored(t, shared, 3)
}

func TestANodeWithAnotherLakeDoesNotStart(t *testing.T) {
	t.Parallel()
	etcd := simulated.New()
	run(t, settings(t), inLake(t, vfs.NewMem(), etcd.Connect()))
	if _, err := Start(settings(t), inLake(t, vfs.NewMem(), etcd.Connect())); !errors.Is(err, cluster.ErrOtherLake) {
		t.Errorf("Start returned %v", err)
	}
}

func TestTakenLanesFitInTheBudgets(t *testing.T) {
	for _, memory := range []string{"64MiB", "200MiB", "1GiB", "64GiB"} {
		for _, limit := range []int{1024, 1 << 20} {
			c := settings(t, "--memory", memory)
			f, err := splitFiles(limit, c.MemoryBytes)
			must(t, err)
			doors := f.doors
			r := splitRoom(c, true, &f)
			if r.takeovers < 1 || r.memoryBytes+int64(r.takeovers)*r.takenMemoryBytes > split(c.MemoryBytes).walBytes || r.takenMemoryBytes < 3<<20 ||
				r.diskBytes+r.takenDiskBytes > c.DiskBytes || r.takenDiskBytes < r.diskBytes || f.doors+r.takeovers*takenFiles > doors {
				t.Errorf("%s and %d files: %+v, %+v", memory, limit, r, f)
			}
		}
	}
}
