//go:build interop

package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/jvm"
)

type toolRow struct {
	N    int
	Meta struct{ Partition int } `json:"_meta"`
}

// checkToolNumbers fails unless the rows hold each of the numbers exactly once.
func checkToolNumbers(t *testing.T, table string, rows []toolRow, want []int) {
	t.Helper()
	surplus := map[int]int{}
	for _, r := range rows {
		surplus[r.N]++
	}
	for _, n := range want {
		if surplus[n]--; surplus[n] == 0 {
			delete(surplus, n)
		}
	}
	if len(surplus) > 0 {
		t.Errorf("%s: %d numbers have too many or too few rows: %.500s", table, len(surplus), fmt.Sprint(surplus))
	}
}

func TestInteropSpringTransactions(t *testing.T) {
	t.Parallel()
	classpath := jvm.Classpath(t, "org.springframework.kafka:spring-kafka:4.2.0", "org.slf4j:slf4j-simple:2.0.20")
	s := serve(t, t.TempDir())
	runTool(t, jvm.Command(patient(t), classpath, toolLogLevel, "testdata/tools/SpringTransactions.java", s.localhost()))
	s.stop()

	var committed []int
	for n := range 800 {
		if transaction := n / 100 % 4; transaction == 0 || transaction == 3 {
			committed = append(committed, n)
		}
	}
	tables := read[toolRow](s, "", "orders", "audit")
	checkToolNumbers(t, "orders", tables[0], committed)
	checkToolNumbers(t, "audit", tables[1], committed)
	for _, r := range tables[0] {
		if partitions := 3 + r.N/400*2; r.Meta.Partition != r.N%partitions {
			t.Fatalf("number %d is in partition %d of %d", r.N, r.Meta.Partition, partitions)
		}
	}
}

func TestInteropFlinkExactlyOnce(t *testing.T) {
	t.Parallel()
	classpath := jvm.Classpath(t, "org.apache.flink:flink-clients:2.2.1", "org.apache.flink:flink-connector-base:2.2.1",
		"org.apache.flink:flink-connector-kafka:5.0.0-2.2", "org.slf4j:slf4j-simple:1.7.36")
	// Flink's tasks cannot load the classes of a source file that is run directly.
	classes := t.TempDir()
	runTool(t, exec.CommandContext(patient(t), "javac", "-proc:none", "-cp", classpath, "-d", classes, "testdata/tools/FlinkExactlyOnce.java"))
	for _, strategy := range []string{"INCREMENTING", "POOLING"} {
		t.Run(strategy, func(t *testing.T) { runFlinkJobs(t, classes+string(os.PathListSeparator)+classpath, strategy) })
	}
}

func runFlinkJobs(t *testing.T, classpath, strategy string) {
	const count = 20_000
	topics := []string{"job-fails", "server-dies-too"}
	s := serve(t, t.TempDir())
	if strategy == "POOLING" {
		// It describes its topics before it writes, which creates none, here as in Kafka.
		created, err := kadm.NewClient(s.client()).CreateTopics(patient(t), 3, -1, nil, topics...)
		must(t, errors.Join(err, created.Error()))
	}
	cmd := jvm.Command(patient(t), classpath, toolLogLevel, "-Djava.io.tmpdir="+t.TempDir(),
		"FlinkExactlyOnce", s.kafka, t.TempDir(), fmt.Sprint(count), topics[0]+"="+strategy, topics[1]+"="+strategy)
	input, err := cmd.StdinPipe()
	must(t, err)
	flink := startTool(t, cmd)
	for _, topic := range topics {
		flink.awaitOutput("holding " + topic)
		if topic == "server-dies-too" {
			s.kill()
			s = serve(t, s.dir, "--kafka", s.kafka)
		}
		if open := openTransactionsOfFlink(s); len(open) < 2 {
			t.Errorf("%s: the open transactions are %v; want one to commit and one to abort", topic, open)
		}
		_, err := io.WriteString(input, "\n")
		must(t, err)
		flink.awaitOutput("restored " + topic)
		flink.awaitOutput("finished " + topic)
		if open := openTransactionsOfFlink(s); len(open) > 0 {
			t.Errorf("%s: the job has left %v open", topic, open)
		}
	}
	s.stop()

	numbers := make([]int, count)
	for n := range numbers {
		numbers[n] = n
	}
	for i, rows := range read[toolRow](s, "n", topics...) {
		checkToolNumbers(t, topics[i], rows, numbers)
	}
}

func openTransactionsOfFlink(s *server) (ids []string) {
	client := s.client()
	defer client.Close()
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = []string{"Ongoing"}
	response, err := request.RequestWith(patient(s.t), client)
	must(s.t, err)
	for _, transaction := range response.TransactionStates {
		ids = append(ids, transaction.TransactionalID)
	}
	slices.Sort(ids)
	return ids
}
