//go:build interop && linux

package peers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/bench"
	"lakeward/internal/jvm"
)

// plan is how much to measure, and where the results go.
type plan struct {
	scale  float64
	rounds int
	docs   docs
	// sample leaves out the warm-ups, and all cases but those that reach other code.
	sample bool
}

// rig has the servers. Each starts when it is first needed and is then kept, warm,
// for all later sections. Only one thing is ever measured at a time.
type rig struct {
	plan
	owner      testing.TB
	executable string
	topics     int

	server  *bench.Server
	broker  *jvm.Broker
	driver  *sparkDriver
	outside *outsider
	// brokerWarm is set once Kafka has had small batches flat out.
	brokerWarm bool
}

func newRig(owner testing.TB, p plan) *rig {
	r := &rig{plan: p, owner: owner, executable: filepath.Join(owner.TempDir(), "lakeward")}
	build := exec.CommandContext(owner.Context(), "go", "build", "-trimpath", "-o", r.executable, "lakeward/cmd/lakeward")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		owner.Fatalf("building lakeward: %v\n%s", err, out)
	}
	return r
}

// lasting fails the section that starts a server, but leaves the server to the rig's owner.
type lasting struct {
	testing.TB
	owner testing.TB
}

func (l lasting) Cleanup(f func())         { l.owner.Cleanup(f) }
func (l lasting) TempDir() string          { return l.owner.TempDir() }
func (l lasting) Context() context.Context { return l.owner.Context() }

func (s *sitting) lasting() testing.TB { return lasting{s.TB, s.owner} }

func (s *sitting) lakeward() *bench.Server {
	if s.server == nil {
		config := bench.ServerConfig{Executable: s.executable, Dir: s.owner.TempDir(), GRPC: true}
		if s.sample {
			config.CommitInterval = 50 * time.Millisecond
		}
		server, err := bench.StartServer(s.owner.Context(), config)
		must(s, err)
		s.owner.Cleanup(server.Kill)
		s.server = server
	}
	return s.server
}

func (s *sitting) kafka() *jvm.Broker {
	if s.broker == nil {
		s.broker = jvm.StartTunedBroker(s.lasting(), strings.Fields(kafkaJVM.value), valuesOf(kafkaBroker))
	}
	return s.broker
}

// running returns the process ids of the servers that have been started.
func (r *rig) running() (pids []int) {
	if r.server != nil {
		pids = append(pids, r.server.PID())
	}
	if r.broker != nil {
		pids = append(pids, r.broker.PID())
	}
	if r.driver != nil {
		pids = append(pids, r.driver.pid)
	}
	return pids
}

// topic is one run's own, on Kafka or on Lakeward.
type topic struct {
	name  string
	admin *kadm.Client
}

func (s *sitting) createTopic(address string, partitions int, configs map[string]string) topic {
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	must(s, err)
	s.Cleanup(client.Close)
	s.topics++
	t := topic{fmt.Sprintf("run%d", s.topics), kadm.NewClient(client)}
	pointers := map[string]*string{}
	for name, value := range configs {
		pointers[name] = &value
	}
	_, err = t.admin.CreateTopic(s.Context(), int32(partitions), 1, pointers, t.name)
	must(s, err)
	return t
}

func (s *sitting) deleteTopic(t topic) {
	_, err := t.admin.DeleteTopic(s.Context(), t.name)
	must(s, err)
	t.admin.Close()
}
