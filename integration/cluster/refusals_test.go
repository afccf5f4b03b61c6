//go:build interop && linux

package cluster

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/readers"
)

// Each client must hand the refusal to its application, and not retry until it times out.
func TestInteropConsumersAndTransactionsGetFinalErrors(t *testing.T) {
	t.Parallel()
	p := newPool(t, layout{directory: true, direct: true})
	p.grow(2)
	producer := &producer{name: "plain"}
	must(t, newFranzGo(p).ProduceSync(patient(t), kgo.StringRecord(producer.record(0))).FirstErr())

	var outcomes strings.Builder
	for name, options := range map[string][]kgo.Opt{
		"assign": {kgo.ConsumeTopics(table)}, "subscribe": {kgo.ConsumeTopics(table), kgo.ConsumerGroup("group")}, "transact": {kgo.TransactionalID("id")},
	} {
		c := newFranzGo(p, options...)
		attempt := func() error { return c.PollFetches(patient(t)).Err() }
		if name == "transact" {
			attempt = c.BeginTransaction
		}
		var refusal *kerr.Error
		if err := attempt(); !errors.As(err, &refusal) || refusal.Retriable {
			t.Errorf("franz-go's %s ended with %v", name, err)
		} else {
			fmt.Fprintf(&outcomes, "franz-go %s: %v\n", name, err)
		}
		c.Close()
	}
	for name, cmd := range map[string]*exec.Cmd{
		"librdkafka": readers.Command(patient(t), t, "testdata/refused.py", p.kafka(), table),
		"java":       javaCommand(t, "Refused", p.kafka(), table),
	} {
		cmd.Stderr = newJournal(t, name).File
		out, err := cmd.Output()
		if outcomes.Write(out); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	t.Log("\n" + outcomes.String())
	for _, want := range []string{
		`java assign: .*TopicAuthorizationException`,
		`java subscribe: .*UnsupportedVersionException`,
		`java transact: .*KafkaException.*not served by a pool`,
		`librdkafka assign: .*_AUTHORIZATION_FAILED`,
		`librdkafka subscribe: .*GROUP_AUTHORIZATION_FAILED.*not served by a pool`,
		`librdkafka transact: .*FATAL.*not served by a pool`,
	} {
		if !regexp.MustCompile(`(?m)^` + want).MatchString(outcomes.String()) {
			t.Errorf("no outcome matches %s", want)
		}
	}
	p.checkTable(map[string]expected{producer.name: {count: 1}})
}
