package jvm

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"
)

const brokerStartMax = 3 * time.Minute

// Broker is a cluster of one Apache Kafka node on loopback.
type Broker struct {
	// Address is that of the PLAINTEXT listener. Addresses has every listener's, by protocol.
	Address   string
	Addresses map[string]string
	// Data is the log directory.
	Data string

	tb             testing.TB
	dir, classpath string
	options        []string
	process        *exec.Cmd
	exited         chan struct{}
}

// StartBroker starts a node that lives until the test ends. It has a listener for
// each further security protocol, and settings override its server.properties.
func StartBroker(tb testing.TB, settings map[string]string, protocols ...string) *Broker {
	tb.Helper()
	// Unlike a short-lived tool, it keeps the optimizing compiler and Kafka's own collector.
	return StartTunedBroker(tb, []string{"-Xmx1g", "-XX:+UseG1GC"}, settings, protocols...)
}

// StartTunedBroker is StartBroker with options for the JVM.
func StartTunedBroker(tb testing.TB, options []string, settings map[string]string, protocols ...string) *Broker {
	tb.Helper()
	b := &Broker{tb: tb, dir: tb.TempDir(), options: options, classpath: Classpath(tb, "org.apache.kafka:kafka_2.13:"+Kafka)}
	protocols = append(protocols, "PLAINTEXT")
	b.Addresses = b.freeAddresses(append([]string{"CONTROLLER"}, protocols...))
	b.Address, b.Data = b.Addresses["PLAINTEXT"], filepath.Join(b.dir, "data")
	var listeners []string
	for _, protocol := range protocols {
		listeners = append(listeners, protocol+"://"+b.Addresses[protocol])
	}
	all := map[string]string{
		"node.id": "1", "process.roles": "broker,controller", "log.dirs": b.Data,
		"controller.quorum.voters": "1@" + b.Addresses["CONTROLLER"], "controller.listener.names": "CONTROLLER",
		"listeners":                        strings.Join(listeners, ",") + ",CONTROLLER://" + b.Addresses["CONTROLLER"],
		"advertised.listeners":             strings.Join(listeners, ","),
		"listener.security.protocol.map":   "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1", "transaction.state.log.num.partitions": "1",
	}
	maps.Copy(all, settings)
	var text bytes.Buffer
	for key, value := range all {
		fmt.Fprintf(&text, "%s=%s\n", key, value)
	}
	b.check(os.WriteFile(b.properties(), text.Bytes(), 0o600))
	id := uuid.New()
	format := Command(tb.Context(), b.classpath, "kafka.tools.StorageTool", "format", "--config", b.properties(), "--cluster-id="+base64.RawURLEncoding.EncodeToString(id[:]))
	if out, err := format.CombinedOutput(); err != nil {
		tb.Fatalf("formatting Kafka's storage: %v\n%s", err, out)
	}
	tb.Cleanup(func() { b.end(syscall.SIGKILL) })
	b.Start()
	return b
}

func (b *Broker) properties() string { return filepath.Join(b.dir, "server.properties") }

func (b *Broker) check(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatalf("running Kafka: %v", err)
	}
}

// freeAddresses holds each port until all are chosen, so that they differ.
func (b *Broker) freeAddresses(names []string) map[string]string {
	addresses := map[string]string{}
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		b.check(err)
		defer func() { _ = listener.Close() }()
		addresses[name] = listener.Addr().String()
	}
	return addresses
}

// Start starts the node again after Stop, and waits until it answers.
func (b *Broker) Start() {
	b.tb.Helper()
	var output bytes.Buffer
	args := slices.Concat(b.options, []string{"-cp", b.classpath, "kafka.Kafka", b.properties()})
	process := exec.CommandContext(b.tb.Context(), "java", args...)
	process.Stdout, process.Stderr = &output, &output
	b.check(process.Start())
	ctx, cancel := context.WithTimeout(b.tb.Context(), brokerStartMax)
	defer cancel()
	exited := make(chan struct{})
	b.process, b.exited = process, exited
	go func() {
		defer close(exited)
		_ = process.Wait()
		cancel()
	}()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Address))
	b.check(err)
	defer client.Close()
	for client.Ping(ctx) != nil {
		select {
		case <-ctx.Done():
			b.end(syscall.SIGKILL)
			b.tb.Fatalf("Kafka did not start: %v\n%s", process.ProcessState, &output)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// PID returns the id of the node's process.
func (b *Broker) PID() int { return b.process.Process.Pid }

// Stop shuts the node down cleanly.
func (b *Broker) Stop() { b.end(syscall.SIGTERM) }

func (b *Broker) end(signal syscall.Signal) {
	if b.process != nil {
		_ = b.process.Process.Signal(signal) // It may have ended already.
		<-b.exited
	}
}
