//go:build interop

package integration

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestInteropKcat(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	var input []byte
	for _, r := range samples() {
		input = fmt.Appendf(input, "%s|%s\n", r.Key, r.Value)
	}
	for topic, v := range librdkafkaVariants {
		// -Z sends an empty key or value as null.
		args := []string{"-P", "-b", s.localhost(), "-t", topic, "-K", "|", "-Z", "-H", "trace=a", "-H", "trace=b", "-H", "flag"}
		for name, value := range v.settings {
			args = append(args, "-X", name+"="+value)
		}
		kcat := command(patient(t), s.dir, "kcat", args...)
		kcat.Stdin = bytes.NewReader(input)
		if out, err := kcat.CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%s: %v\n%s", topic, err, out)
		}
	}
	checkSamples(s, librdkafkaVariants)
}

func TestInteropSuggestedKcatLinesWork(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	_, suggested, _ := strings.Cut(s.stdout.String(), "Try:")
	s.shell(suggested)
	for _, line := range shellLines(t, "../README.md") {
		if strings.Contains(line, "kcat -P") {
			s.shell(line)
			break
		}
	}
	s.stop()
	s.verify(claim{"users", []string{firstRecord, firstRecord}})
}
