//go:build interop

package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"lakeward/internal/jvm"
)

// runTool returns all that a program printed, and fails if it does.
func runTool(t *testing.T, tool *exec.Cmd) string {
	t.Helper()
	out, err := tool.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out[max(0, len(out)-6000):])
	}
	return string(out)
}

// kafkaTool runs the class that one of the scripts in Kafka's bin folder runs.
func kafkaTool(t *testing.T, class string, args ...string) *exec.Cmd {
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-tools:"+jvm.Kafka, "org.slf4j:slf4j-simple:1.7.36",
		"org.apache.kafka:connect-runtime:"+jvm.Kafka, "org.apache.kafka:connect-file:4.3.1")
	return jvm.Command(patient(t), classpath, append([]string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", class}, args...)...)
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
