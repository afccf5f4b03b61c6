//go:build interop && linux

package cluster

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
	"lakeward/internal/readers"
	"lakeward/internal/toolcache"
)

const (
	// table has the three parts that the gRPC door asks for.
	table = "main.default.events"
	// pace is the time between a producer's records.
	pace = 20 * time.Millisecond
)

// producer sends {"producer": name, "n": 0, 1, …} until it is told to finish.
type producer struct {
	name string
	// ordered says that its order is promised across connections.
	ordered bool
	// finish returns how many records were sent, once each has its outcome.
	finish func() int

	mu       sync.Mutex
	receipts []receipt
	failures []string
}

type receipt struct{ sent, acknowledged time.Time }

func (p *producer) record(n int) string { return fmt.Sprintf(`{"producer":%q,"n":%d}`, p.name, n) }

func (p *producer) settle(sent time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.failures = append(p.failures, err.Error())
	} else {
		p.receipts = append(p.receipts, receipt{sent, time.Now()})
	}
}

func (p *producer) outcomes() ([]receipt, []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.receipts, p.failures
}

// A client is a kind of producer, with its library's default settings but for idempotence.
type client func(*pool) *producer

var allClients = []client{java, librdkafka, franzGo, persistentStream, keyedRequests}

func java(p *pool) *producer {
	return drive(p, "java", javaCommand(p.t, "Produce", p.kafka()))
}

// javaCommand runs a class of testdata. Compiling costs more than the rest of a start, so it is done once.
func javaCommand(t testing.TB, class string, args ...string) *exec.Cmd {
	classpath, path := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+jvm.Kafka), "testdata/"+class+".java"
	source, err := os.ReadFile(path)
	must(t, err)
	classes, err := toolcache.Install("classes", sha256.Sum256(append(source, jvm.Kafka...)), func(dir string) error {
		return toolcache.Run(".", "javac", "-J-XX:TieredStopAtLevel=1", "-cp", classpath, "-d", dir, path)
	})
	must(t, err)
	return jvm.Command(t.Context(), classes+":"+classpath, append([]string{class}, args...)...)
}

func librdkafka(p *pool) *producer {
	return drive(p, "librdkafka", readers.Command(p.t.Context(), p.t, "testdata/produce.py", p.kafka()))
}

func persistentStream(p *pool) *producer {
	return drive(p, "grpc", readers.Command(p.t.Context(), p.t, "testdata/stream.py", p.host+":"+p.ports.grpc, "../../protocol/zerobus/zerobus.proto"))
}

// drive runs a program that sends until its input ends. For each record it prints
// "acknowledged" and when it was sent, in milliseconds since 1970, or "failed" and why.
// Its last line is "sent" and the count.
func drive(pl *pool, name string, cmd *exec.Cmd) *producer {
	t, p := pl.t, &producer{name: name, ordered: true}
	input, err := cmd.StdinPipe()
	must(t, err)
	output, theirs, err := os.Pipe()
	must(t, err)
	cmd.Args, cmd.Env, cmd.Stdout = append(cmd.Args, table, name, fmt.Sprint(pace.Milliseconds())), environment(), theirs
	process := launch(t, cmd, newJournal(t, name))
	must(t, theirs.Close())
	sent, done := -1, make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = output.Close() }()
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var millis int64
			if _, err := fmt.Sscanf(lines.Text(), "acknowledged %d", &millis); err == nil {
				p.settle(time.UnixMilli(millis), nil)
			} else if _, err := fmt.Sscanf(lines.Text(), "sent %d", &sent); err != nil {
				p.settle(time.Time{}, fmt.Errorf("it printed %q", lines.Text()))
			}
		}
		if sent < 0 {
			p.settle(time.Time{}, io.ErrUnexpectedEOF)
		}
	}()
	p.finish = func() int {
		must(t, input.Close())
		if code := process.exitCode(); code != 0 {
			t.Fatalf("%s exited with %d", name, code)
		}
		<-done
		return sent
	}
	return p
}

// every calls send with 0, 1, … until the function that it returns is called, or the test ends.
func every(p *pool, interval time.Duration, send func(n int)) (finish func() int) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var group sync.WaitGroup
	var sent int
	group.Go(func() {
		for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
			send(sent)
			sent++
		}
	})
	p.t.Cleanup(group.Wait)
	return func() int { cancel(); group.Wait(); return sent }
}

func newFranzGo(p *pool, options ...kgo.Opt) *kgo.Client {
	// By default it fails a send if a connection ends in its handshake, as one to a dying node does.
	options = append(options, kgo.AlwaysRetryEOF())
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.kafka()), kgo.DefaultProduceTopic(table), kgo.AllowAutoTopicCreation())...)
	must(p.t, err)
	p.t.Cleanup(c.Close)
	return c
}

func franzGo(p *pool) *producer { return namedFranzGo("franz-go", pace, "")(p) }

// namedFranzGo follows each record with padding, which must be white space.
func namedFranzGo(name string, interval time.Duration, padding string, options ...kgo.Opt) client {
	return func(pl *pool) *producer {
		p, c := &producer{name: name, ordered: true}, newFranzGo(pl, options...)
		finish := every(pl, interval, func(n int) {
			sent := time.Now()
			c.Produce(pl.t.Context(), kgo.StringRecord(p.record(n)+padding), func(_ *kgo.Record, err error) { p.settle(sent, err) })
		})
		p.finish = func() int {
			sent := finish()
			must(pl.t, c.Flush(patient(pl.t)))
			return sent
		}
		return p
	}
}

// keyedRequests posts each record under a key of its own, until it gets an answer that is not "try again".
func keyedRequests(pl *pool) *producer {
	p, c := &producer{name: "http"}, &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}
	pl.t.Cleanup(c.CloseIdleConnections)
	p.finish = every(pl, 2*pace, func(n int) {
		for sent := time.Now(); pl.t.Context().Err() == nil; time.Sleep(10 * pace) {
			status, body, err := post(pl.t.Context(), c, pl.url(), fmt.Sprint("key-", n), p.record(n))
			if err != nil || status == http.StatusServiceUnavailable {
				continue
			}
			if status != http.StatusOK {
				err = fmt.Errorf("status %d: %s", status, body)
			}
			p.settle(sent, err)
			return
		}
	})
	return p
}

func post(ctx context.Context, c *http.Client, url, key, record string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/tables/"+table, strings.NewReader(record))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := c.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
