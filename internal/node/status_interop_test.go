//go:build interop

package node

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/toolcache"
)

const playwright = "playwright-core@1.64.1"

// hostileText would run, or turn the text around it, if the page took it for anything but text.
const hostileText = "<img src=x onerror=alert(1)>\u202e\x1b'$(x)"

var screenshots = flag.String("screenshots", "", "a folder for pictures of the status page, which then gets a minute of traffic first")

// TestInteropStatusPage sets up the servers, and leaves the looking to testdata/status_page.cjs.
func TestInteropStatusPage(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	must(t, err)
	tools, err := toolcache.Install("playwright", sha256.Sum256([]byte(playwright)), func(dir string) error {
		return toolcache.Run(dir, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", ".", playwright)
	})
	must(t, err)

	empty, stopEmpty := runLong(t, on(vfs.NewMem()))
	guarded, _ := runLong(t, on(vfs.NewMem()), "--users="+authtest.UsersFile(t, auth.User{Name: "bob", Read: []string{"mine"}, Write: []string{"*"}}))
	login := "http://" + url.UserPassword("bob", authtest.Password("bob")).String() + "@" + guarded.HTTPAddress()
	postRecords(t, login, "mine", `{"n":1}`)
	postRecords(t, login, "secret", `{"n":1}`)
	shared, etcd := vfs.NewMem(), simulated.New()
	pool, _ := runLong(t, inLake(t, shared, etcd.Connect()), "--lease=1m")
	peer, _ := runLong(t, inLake(t, shared, etcd.Connect()), "--lease=1m")
	postRecords(t, peer.HTTPURL(), "elsewhere", `{"n":1}`)

	setup, err := json.Marshal(map[string]string{
		"chromium": chromium, "screenshots": *screenshots, "hostile": hostileText,
		"busy": busyNode(t).HTTPURL(), "empty": empty.HTTPURL(), "emptyKafka": empty.KafkaAddress(), "guarded": login, "pool": pool.HTTPURL(),
	})
	must(t, err)
	browser := exec.CommandContext(t.Context(), "node", "testdata/status_page.cjs", string(setup))
	browser.Env, browser.Stderr = append(os.Environ(), "NODE_PATH="+filepath.Join(tools, "node_modules")), t.Output()
	requests, err := browser.StdoutPipe()
	must(t, err)
	must(t, browser.Start())
	for lines := bufio.NewScanner(requests); lines.Scan(); {
		if t.Log(lines.Text()); lines.Text() == "stop the empty server" {
			must(t, stopEmpty())
		}
	}
	must(t, browser.Wait())
}

// runLong is run without a time limit.
func runLong(t *testing.T, o Options, flags ...string) (n *Node, stop func() error) {
	n, err := Start(settings(t, flags...), o)
	must(t, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	result := make(chan error, 1)
	go func() { result <- n.Run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-result })
	t.Cleanup(func() { n.Abort(); _ = stop() })
	return n, stop
}

// busyNode has a table for each verdict.
func busyNode(t *testing.T) *Node {
	fs := vfs.NewMem()
	n, _ := runLong(t, on(fs), "--mqtt=localhost:0", "--memory=256MiB")
	b, _ := n.Broker()
	b.NewStream(auth.Anonymous).EnsureTopics(t.Context(), []string{"orders", "sensors", "ledger", "signups"})
	kafka := func(id, topic string, options ...kgo.Opt) *kgo.Client {
		c, err := kgo.NewClient(append(options, kgo.SeedBrokers(n.KafkaAddress()), kgo.ClientID(id), kgo.DefaultProduceTopic(topic))...)
		must(t, err)
		t.Cleanup(c.Close)
		return c
	}
	land := func(table, record string) {
		postRecords(t, n.HTTPURL(), table, record)
		must(t, n.Writer().Flush(t.Context(), table))
	}

	land("payments", `{"id":1}`)
	must(t, fs.RemoveAll("/lake/payments"))
	postRecords(t, n.HTTPURL(), "payments", `[{"id":2},{"id":3}]`)

	inTheWay, err := fs.Create("/lake/audit", vfs.WriteCategoryUnspecified)
	must(t, err)
	must(t, inTheWay.Close())
	postRecords(t, n.HTTPURL(), "audit", `{"id":1}`)

	land("invoices", `{"id":1}`)
	must(t, n.Writer().Pause(t.Context(), "invoices"))
	postRecords(t, n.HTTPURL(), "invoices", `[{"id":2},{"id":3},{"id":4}]`)

	postRecords(t, n.HTTPURL(), "webhooks", `id=1&name=Ada`)
	must(t, kafka("gateway", "sensors").ProduceSync(t.Context(), kgo.StringRecord(`{"celsius":21,5}`)).FirstErr())
	must(t, kafka(hostileText, "sensors").ProduceSync(t.Context(), kgo.StringRecord(`{"a":`+hostileText)).FirstErr())

	ledger := kafka("flink-sink", "ledger", kgo.TransactionalID("ledger"), kgo.TransactionTimeout(10*time.Minute))
	must(t, ledger.BeginTransaction())
	must(t, ledger.ProduceSync(t.Context(), kgo.StringRecord(`{"id":1}`)).FirstErr())

	land("clicks", `{"it's_$x":1}`)
	land("clicks", `{"it's_$x":"one"}`)
	mqtt, err := net.Dial("tcp", n.MQTTAddress())
	must(t, err)
	t.Cleanup(func() { _ = mqtt.Close() })
	_, err = mqtt.Write([]byte("\x10\x11\x00\x04MQTT\x04\x02\x00\x00\x00\x05kiosk"))
	must(t, err)

	shop := kafka("checkout", "orders")
	var traffic sync.WaitGroup
	t.Cleanup(traffic.Wait)
	traffic.Go(func() {
		for tick := 0; t.Context().Err() == nil; tick++ {
			for i := range int(60 + 30*math.Sin(float64(tick)/25)) {
				record := fmt.Sprintf(`{"id":%d,"total":%d.5,"customer":{"name":"Ada","city":"Oslo"}}`, tick*100+i, i)
				shop.Produce(t.Context(), kgo.StringRecord(record), nil)
			}
			_, _ = mqtt.Write([]byte("\x30\x0a\x00\x06clicks{}")) // The page's test misses it if it fails.
			time.Sleep(250 * time.Millisecond)
		}
	})
	return n
}
