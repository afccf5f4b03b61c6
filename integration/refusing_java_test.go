//go:build interop

package integration

import (
	"strings"
	"testing"

	"lakeward/internal/jvm"
)

func TestInteropRefusalAsJavaSeesIt(t *testing.T) {
	s := serveRefusing(t)
	s.produce("orders", `{"n":100}`)
	classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+jvm.Kafka, "org.slf4j:slf4j-simple:1.7.36")
	output := runTool(t, jvm.Command(patient(t), classpath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "testdata/contract/Refused.java", s.localhost(), "orders"))
	rest, stored := expectRefusals(t, output, "part of a batch", "InvalidRecordException: the value of /n does not fit", "InvalidRecordException: the JSON ends early")
	if len(rest) != 7 || rest[0] != "stored" || !strings.Contains(rest[2], "InvalidRecordException: the value of /n") {
		t.Errorf("in transactions: %q", rest)
	}
	s.stop()
	s.expectNumbers("orders", append([]int{100}, stored...)...)
	s.expectNumbers("orders-txn", 0, 1)
}
