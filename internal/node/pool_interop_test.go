//go:build interop

package node

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/cluster/clustertest"
	"lakeward/internal/cluster/coordination"
	"lakeward/internal/config"
)

func TestInteropAPoolOnASecuredEtcd(t *testing.T) {
	etcd, shared := clustertest.StartEtcd(t, clustertest.Options{ClientCertificate: true, Credentials: true}), vfs.NewMem()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	prepare := func(password string) (*config.Config, Options) {
		c := settings(t, "--etcd", etcd.URL(), "--etcd-ca", etcd.Authority.File, "--etcd-cert", etcd.Client.File, "--etcd-key", etcd.Client.KeyFile,
			"--etcd-user", clustertest.User, "--commit-interval=10ms")
		c.Cluster.Etcd.Credentials.Password, c.Cluster.DrainTimeout = password, 0
		o := inLake(t, shared, nil)
		o.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		return c, o
	}
	if _, err := Start(prepare("hunter2")); !errors.Is(err, coordination.ErrRefused) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("with the wrong password: %v", err)
	}
	start := func(peer string) (*Node, func() error) {
		c, o := prepare(clustertest.Password)
		c.Cluster.Peer = peer
		n, _, stop := run(t, c, o)
		return n, stop
	}
	first, stopFirst := start("")
	fixed := clustertest.FreeAddress(t)
	second, stopSecond := start(strings.TrimPrefix(fixed, "127.0.0.1"))
	if nodes := etcd.Ctl("get", "--prefix", "/lakeward/nodes/"); strings.Count(nodes, `"address":"127.0.0.1:`) != 2 || !strings.Contains(nodes, fixed+"/") {
		t.Errorf("the nodes' keys are\n%s", nodes)
	}
	producer := client(t, first.KafkaAddress())
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":1}`)).FirstErr())

	etcd.Restart()
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":2}`)).FirstErr())
	produce(t, second, 3)

	_, over := first.Broker()
	etcd.Stop()
	etcd.Wipe()
	etcd.Start()
	if over != nil {
		<-over
	}
	must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(`{"n":4}`)).FirstErr())
	awaitStored(t, shared, 4)
	_, _ = stopFirst(), stopSecond()

	text, err := os.ReadFile(log.Name())
	if must(t, err); !strings.Contains(string(text), "lost the lane") || strings.Contains(string(text), clustertest.Password) || strings.Contains(string(text), "hunter2") {
		t.Errorf("the log is\n%s", text)
	}
}
