//go:build interop

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"lakeward/internal/jvm"
)

const toolLogLevel = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"

var javaStackFrame = regexp.MustCompile(`(?m)^\s+at .*\n`)

// runTool returns all that a program printed, and fails if it does.
func runTool(t *testing.T, tool *exec.Cmd) string {
	t.Helper()
	out, err := tool.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-6000):])
	}
	return string(out)
}

// runningTool is a program that the test talks to while it runs.
type runningTool struct {
	t      *testing.T
	output transcript
	exited chan struct{}
	cmd    *exec.Cmd
}

func startTool(t *testing.T, cmd *exec.Cmd) *runningTool {
	tool := &runningTool{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &tool.output, &tool.output
	must(t, cmd.Start())
	go func() {
		defer close(tool.exited)
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		<-tool.exited
		if out := javaStackFrame.ReplaceAllString(tool.output.String(), ""); t.Failed() {
			t.Logf("the tool's output ends:\n%s", out[max(0, len(out)-8000):])
		}
	})
	return tool
}

// await fails at once if the tool exits first.
func (tool *runningTool) await(what string, condition func() bool) {
	tool.t.Helper()
	await(tool.t, what, func() bool {
		select {
		case <-tool.exited:
			if !condition() {
				tool.t.Fatalf("waiting for %s: the tool ended with %v", what, tool.cmd.ProcessState)
			}
		default:
		}
		return condition()
	})
}

// kafkaTool runs the class that one of the scripts in Kafka's bin folder runs.
func kafkaTool(t *testing.T, class string, args ...string) *exec.Cmd {
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-tools:"+jvm.Kafka, "org.slf4j:slf4j-simple:1.7.36")
	return jvm.Command(patient(t), classpath, append([]string{toolLogLevel, class}, args...)...)
}

func toolRecords(from, to int) (records []string) {
	for n := from; n < to; n++ {
		records = append(records, fmt.Sprintf(`{"n":%d,"text":"record %d"}`, n, n))
	}
	return records
}

func TestInteropConsoleProducer(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	var lines strings.Builder
	records := toolRecords(0, 500)
	for n, record := range records {
		fmt.Fprintf(&lines, "trace:%d\tkey-%d\t%s\n", n, n, record)
	}
	console := kafkaTool(t, "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", s.localhost(), "--topic", "console",
		"--reader-property", "parse.key=true", "--reader-property", "parse.headers=true")
	console.Stdin = strings.NewReader(lines.String())
	runTool(t, console)
	s.stop()

	type row struct {
		N    int
		Meta sample `json:"_meta"`
	}
	rows := read[row](s, "", "console")[0]
	for n, r := range rows {
		if h := r.Meta.Headers; r.N != n || string(r.Meta.Key) != fmt.Sprint("key-", n) || len(h) != 1 || h[0].Key != "trace" || string(h[0].Value) != fmt.Sprint(n) {
			t.Fatalf("row %d is %+v", n, r)
		}
	}
	if len(rows) != len(records) {
		t.Errorf("%d rows of %d records", len(rows), len(records))
	}
}

func TestInteropProducerPerfTest(t *testing.T) {
	t.Parallel()
	const count = 20_000
	s := serve(t, t.TempDir())
	payloads := writeFile(t, "payloads.jsonl", strings.Join(toolRecords(0, 10), "\n"))
	for topic, options := range map[string][]string{
		"plain":        nil,
		"transactions": {"--transactional-id", "perf", "--transaction-duration-ms", "50"},
	} {
		out := runTool(t, kafkaTool(t, "org.apache.kafka.tools.ProducerPerformance", append(options, "--bootstrap-server", s.localhost(),
			"--topic", topic, "--num-records", fmt.Sprint(count), "--throughput", "-1", "--payload-file", payloads)...))
		if !strings.Contains(out, fmt.Sprint(count, " records sent")) {
			t.Errorf("%s:\n%s", topic, out)
		}
	}
	s.stop()

	type row struct {
		N    int
		Text string
	}
	for i, rows := range read[row](s, "", "plain", "transactions") {
		for _, r := range rows {
			if r.Text != fmt.Sprint("record ", r.N) {
				t.Fatalf("table %d has the row %+v", i, r)
			}
		}
		if len(rows) != count {
			t.Errorf("table %d has %d rows of %d records", i, len(rows), count)
		}
	}
}

// The worker is stopped and started again, and must go on where it was.
func TestInteropConnectFileSource(t *testing.T) {
	t.Parallel()
	classpath := jvm.Classpath(t, "org.apache.kafka:connect-runtime:4.3.1", "org.apache.kafka:connect-file:4.3.1", "org.slf4j:slf4j-simple:1.7.36")
	s := serve(t, t.TempDir())
	dir := t.TempDir()
	worker := writeFile(t, "worker.properties", fmt.Sprintf(`bootstrap.servers=%s
listeners=http://127.0.0.1:0
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
offset.storage.file.filename=%s
plugin.discovery=service_load
`, s.localhost(), filepath.Join(dir, "offsets")))
	source, err := os.Create(filepath.Join(dir, "source.jsonl"))
	must(t, err)
	defer func() { must(t, source.Close()) }()
	// With topic.creation, the worker describes and creates the topic itself.
	connector := writeFile(t, "source.properties", fmt.Sprintf(`name=lines
connector.class=FileStreamSource
file=%s
topic=lines
topic.creation.default.partitions=1
topic.creation.default.replication.factor=-1
`, source.Name()))

	records := toolRecords(0, 2000)
	for _, from := range []int{0, 1000} {
		_, err := source.WriteString(strings.Join(records[from:from+1000], "\n") + "\n")
		must(t, err)
		connect := startTool(t, jvm.Command(patient(t), classpath, toolLogLevel, "org.apache.kafka.connect.cli.ConnectStandalone", worker, connector))
		connect.await("the first commit", func() bool { return len(s.logFiles("lines", "*.json")) > 0 })
		s.awaitRows("lines", from+1000)
		must(t, connect.cmd.Process.Signal(syscall.SIGTERM))
		<-connect.exited
	}
	s.stop()
	s.verify(claim{"lines", records})
}
