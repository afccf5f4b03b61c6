//go:build interop

package integration

import (
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"lakeward/internal/entry"
	"lakeward/internal/jvm"
)

// The server encodes with kmsg, so only another codec can show that its answers are Kafka's.
func TestInteropSecondCodecReadsEveryAdvertisedVersion(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	host, port, err := net.SplitHostPort(s.kafka)
	must(t, err)
	var builder entry.Builder
	builder.Add(-1, nil, []byte(`{"id":1}`))

	// Kafka 4 has dropped the oldest versions.
	var answers string
	for _, release := range []string{"3.9.1", jvm.Kafka} {
		classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+release)
		answers += runTool(t, jvm.Command(patient(t), classpath, "testdata/tools/SecondCodec.java", host, port, "codec-"+release, base64.StdEncoding.EncodeToString(builder.Batch())))
	}
	advertised, err := kmsg.NewPtrApiVersionsRequest().RequestWith(patient(t), s.client())
	must(t, err)
	if len(advertised.ApiKeys) == 0 {
		t.Fatalf("ApiVersions: %+v", advertised)
	}
	for _, api := range advertised.ApiKeys {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			if !strings.Contains(answers, fmt.Sprintf("answered %d %d ", api.ApiKey, version)) {
				t.Errorf("neither release decoded %s version %d", kmsg.NameForKey(api.ApiKey), version)
			}
		}
	}
	// Fields that are in the wrong place can still add up to the right length.
	for _, want := range []string{
		fmt.Sprintf("host='%s', port=%s, rack=null)], clusterId='", host, port),
		"errorCode=0, baseOffset=11, logAppendTimeMs=-1, logStartOffset=0,",
		"errorCode=17, baseOffset=-1,",
	} {
		if !strings.Contains(answers, want) {
			t.Errorf("no answer has %q", want)
		}
	}
	if t.Failed() || testing.Verbose() {
		t.Log(answers)
	}
}
