//go:build interop

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/jvm"
)

const groupLabels = 4

// groupMember remembers what a member has said.
type groupMember struct {
	leave func()
	mu    sync.Mutex
	got   []int
	last  string
}

func (m *groupMember) hear(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var n int
	if _, err := fmt.Sscanf(text, `{"n":%d}`, &n); err == nil {
		m.got = append(m.got, n)
	} else {
		m.last = text
	}
}

func (m *groupMember) said() (got []int, last string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.got), m.last
}

// groupRunner is one client's group, on a topic of its own.
type groupRunner struct {
	topic, manner string
	driver        groupDriver
	members       []*groupMember
}

func (g *groupRunner) join() *groupMember {
	m := &groupMember{}
	m.leave = g.driver(fmt.Sprint(g.topic, len(g.members)), g.topic, g.manner, m.hear)
	g.members = append(g.members, m)
	return m
}

// groupRig takes all groups through the same steps, side by side.
type groupRig struct {
	*testing.T
	server *server
	client *kgo.Client
	groups []*groupRunner
	sent   int
}

// until waits until no group has a complaint.
func (r *groupRig) until(what string, complaint func(*groupRunner) string) {
	r.Helper()
	began := time.Now()
	for _, g := range r.groups {
		for why := complaint(g); why != ""; why = complaint(g) {
			for _, m := range g.members {
				if _, last := m.said(); strings.HasPrefix(last, "failed") {
					r.Fatalf("%s: waiting until %s: a member %s", g.topic, what, last)
				}
			}
			if time.Since(began) > patience {
				r.Fatalf("%s: gave up waiting until %s: %s", g.topic, what, why)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// send puts three records into each label of each topic, as batches that alternate.
func (r *groupRig) send() {
	for range 3 {
		var records []*kgo.Record
		for label := range int32(groupLabels) {
			for _, g := range r.groups {
				records = append(records, &kgo.Record{Topic: g.topic, Partition: label, Value: fmt.Appendf(nil, `{"n":%d}`, r.sent)})
			}
			r.sent++
		}
		must(r, r.client.ProduceSync(patient(r), records...).FirstErr())
	}
}

func (r *groupRig) awaitAll() {
	r.Helper()
	r.until("all is consumed", func(g *groupRunner) string {
		seen := map[int]bool{}
		for _, m := range g.members {
			got, _ := m.said()
			for _, n := range got {
				seen[n] = true
			}
		}
		if len(seen) < r.sent {
			return fmt.Sprintf("it has %d of %d", len(seen), r.sent)
		}
		return ""
	})
}

// awaitShared waits until so many members share the labels evenly.
func (r *groupRig) awaitShared(members int) {
	r.Helper()
	r.until("the labels are shared", func(g *groupRunner) string {
		described, err := kadm.NewClient(r.client).DescribeGroups(patient(r), g.topic)
		d := described[g.topic]
		even := err == nil && len(d.Members) == members && (d.State == "Stable" || members == 0)
		for _, m := range d.Members {
			assigned, ok := m.Assigned.AsConsumer()
			even = even && ok && len(assigned.Topics) == 1 && len(assigned.Topics[0].Partitions) == groupLabels/members
		}
		if !even {
			return fmt.Sprintf("%+v, %v", d, err)
		}
		return ""
	})
}

func (r *groupRig) leave(member int) {
	r.Helper()
	for _, g := range r.groups {
		g.members[member].leave()
	}
	r.until("a member has left", func(g *groupRunner) string {
		if _, last := g.members[member].said(); last != "left" {
			return "it is still there"
		}
		return ""
	})
}

func (r *groupRig) join() {
	for _, g := range r.groups {
		g.join()
	}
}

func (r *groupRig) restart(end func(*server)) {
	end(r.server)
	r.server = serve(r.T, r.server.dir, "--kafka", r.server.kafka)
}

func TestInteropGroupsOfEveryClient(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	r := &groupRig{T: t, server: s, client: s.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(groupBeat), kgo.ProducerLinger(0))}
	drivers := map[string]groupDriver{}
	for _, client := range groupClients {
		drivers[client.name] = client.start(t, s.kafka)
		for _, manner := range client.manners {
			g := &groupRunner{topic: client.name + "-" + manner, manner: manner, driver: drivers[client.name]}
			s.createTopic(g.topic, groupLabels, nil)
			s.createTopic(g.topic+"-out", 1, nil)
			r.groups = append(r.groups, g)
		}
	}
	r.send()
	r.join()
	r.awaitAll()

	r.join()
	r.awaitShared(2)
	shared := r.sent
	r.send()
	r.awaitAll()
	for _, g := range r.groups {
		if got, _ := g.members[1].said(); len(slices.DeleteFunc(got, func(n int) bool { return n < shared })) != (r.sent-shared)/2 {
			t.Errorf("%s: the second member did not get half of the records", g.topic)
		}
	}

	// The server goes while they are busy.
	for _, end := range []func(*server){(*server).kill, (*server).stop} {
		r.send()
		r.restart(end)
		r.send()
		r.awaitAll()
	}

	r.awaitShared(2)
	r.leave(0)
	r.awaitShared(1)
	r.send()
	r.awaitAll()
	r.leave(1)
	r.awaitShared(0)

	resumed := r.sent
	r.send()
	r.restart((*server).kill)
	r.join()
	r.awaitAll()
	for _, g := range r.groups {
		if got, _ := g.members[2].said(); len(got) != r.sent-resumed {
			t.Errorf("%s: a new member got %v, and its group had stopped at %d", g.topic, got, resumed)
		}
	}
	for _, name := range []string{"java-4", "confluent-kafka"} {
		r.fenceAndRefuse(name, drivers[name])
	}
	r.leave(2)

	r.server.stop()
	type row struct{ N int }
	var want []row
	for n := range r.sent {
		want = append(want, row{n})
	}
	for _, rows := range read[row](r.server, "n", "java-4-copy-out", "confluent-kafka-copy-out") {
		slices.SortFunc(rows, func(a, b row) int { return a.N - b.N })
		adminSame(t, rows, want)
	}
}

// fenceAndRefuse shows the errors of a static member that is replaced, and of the new protocol.
func (r *groupRig) fenceAndRefuse(name string, driver groupDriver) {
	expect := func(m *groupMember, failure string) {
		r.Helper()
		var last string
		await(r, name+" to fail", func() bool { _, last = m.said(); return last != "" })
		if !regexp.MustCompile(failure).MatchString(last) {
			r.Errorf("%s: a member %s", name, last)
		}
	}
	g := &groupRunner{topic: name + "-static", manner: "static", driver: driver}
	r.server.produce(g.topic, `{"n":0}`)
	refused := (&groupRunner{topic: name + "-new", manner: "new", driver: driver}).join()
	first := g.join()
	await(r, "the static member", func() bool { got, _ := first.said(); return len(got) > 0 })
	g.join()
	expect(first, "(?i)fenced")
	expect(refused, "group.protocol=classic|ConsumerGroupHeartbeat")
}

// The terminal session in the docs is run as it stands. Three dots stand for any text.
func TestInteropKafkaConsumerGroups(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("orders", `{"id":1}`, `{"id":2}`, `{"id":3}`)
	steps := strings.Split("\n"+blocks(t, "../docs/groups.md", "console")[0], "\n$ ")[1:]
	var script strings.Builder
	for _, step := range steps {
		line, _, _ := strings.Cut(step, "\n")
		fmt.Fprintln(&script, strings.ReplaceAll(line, "localhost:9092", s.localhost()))
	}
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-tools:"+jvm.Kafka, "org.slf4j:slf4j-simple:1.7.36")
	tools := jvm.Command(patient(t), classpath, toolLogLevel, groupDrivers+"Tools.java")
	tools.Stdin = strings.NewReader(script.String())
	outputs := strings.Split(runTool(t, tools), "\n$ ")
	adminSame(t, len(outputs), len(steps)+1)
	for i, step := range steps {
		line, shown, _ := strings.Cut(step, "\n")
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(shown), " ")), `\.\.\.`, ".*")
		if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.Join(strings.Fields(outputs[i]), " ")) {
			t.Errorf("%s printed\n%s\nand not\n%s", line, outputs[i], shown)
		}
	}
}
