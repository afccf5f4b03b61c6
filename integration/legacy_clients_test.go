//go:build interop

package integration

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/toolcache"
)

// legacyInput is the samples as lines of a key and a value in base64, or "-" for null.
func legacyInput() *bytes.Buffer {
	field := func(b []byte) string {
		if b == nil {
			return "-"
		}
		return base64.StdEncoding.EncodeToString(b)
	}
	var lines bytes.Buffer
	for _, r := range legacySamples() {
		fmt.Fprintf(&lines, "%s,%s\n", field(r.Key), field(r.Value))
	}
	return &lines
}

// runLegacyProducer gives a program of testdata/tools its arguments and its input.
func runLegacyProducer(t *testing.T, program *exec.Cmd, tap *legacyTap, client string, magic int, runs map[string]legacyRun) {
	program.Args = append(program.Args, tap.address, fmt.Sprint(legacyMillis))
	for codec, name := range legacyCodecs {
		topic, run := legacyTopic(client, magic, codec)
		runs[topic], program.Args = run, append(program.Args, topic+"="+name)
	}
	program.Stdin = legacyInput()
	runTool(t, program)
}

func TestInteropLegacyKafkaPython(t *testing.T) {
	t.Parallel()
	python, err := toolcache.Python("kafka-python==2.0.2 python-snappy==0.7.3 cramjam==2.14.0 lz4==4.4.5 xxhash==4.1.0")
	must(t, err)
	s, tap := serveBehindLegacyTap(t)
	runs := map[string]legacyRun{}
	for version, magic := range map[string]int{"0.8.2": 0, "0.9": 0, "0.10.1": 1} {
		runLegacyProducer(t, exec.CommandContext(patient(t), python, "testdata/tools/legacy_producer.py", version), tap, "python-"+version, magic, runs)
	}
	checkLegacyRuns(s, tap, runs)
}

func TestInteropLegacyJava(t *testing.T) {
	t.Parallel()
	s, tap := serveBehindLegacyTap(t)
	runs := map[string]legacyRun{}
	for magic, version := range []string{"0.9.0.1", "0.10.2.2"} {
		classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+version)
		runLegacyProducer(t, jvm.Command(patient(t), classpath, "testdata/tools/LegacyProducer.java"), tap, "java", magic, runs)
	}
	checkLegacyRuns(s, tap, runs)
}

// librdkafka takes a fallback of 0.10 or later as leave to ask for the versions
// after all, so it cannot be made to send magic 1.
func TestInteropLegacyKcat(t *testing.T) {
	t.Parallel()
	s, tap := serveBehindLegacyTap(t)
	runs := map[string]legacyRun{}
	for codec, name := range legacyCodecs {
		topic, run := legacyTopic("kcat", 0, codec)
		run.records[1].Key = nil // -Z sends an empty key or value as null.
		runs[topic] = run
		var lines strings.Builder
		for _, r := range run.records {
			fmt.Fprintf(&lines, "%s|%s\n", r.Key, r.Value)
		}
		kcat := command(patient(t), s.dir, "kcat", "-P", "-b", tap.address, "-t", topic, "-K", "|", "-Z", "-X", "compression.codec="+name,
			"-X", "api.version.request=false", "-X", "broker.version.fallback=0.9.0")
		kcat.Stdin = strings.NewReader(lines.String())
		runTool(t, kcat)
	}
	checkLegacyRuns(s, tap, runs)
}
