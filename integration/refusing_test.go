package integration

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"lakeward/internal/readers"
)

// serveRefusing uses the manual's settings, by which topics named orders* refuse.
func serveRefusing(t *testing.T) *server {
	page, err := os.ReadFile("../docs/refusing.md")
	must(t, err)
	settings := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	return serve(t, t.TempDir(), "--config", writeFile(t, "lakeward.yaml", string(settings)))
}

// expectNumbers wants these values of n in a table, and nothing rescued or rejected.
func (s *server) expectNumbers(table string, want ...int) {
	s.t.Helper()
	column, rescued := "n | int64", "_rescued | string"
	for _, n := range want {
		column, rescued = fmt.Sprintf("%s | %d", column, n), rescued+" | None"
	}
	s.expectColumnLines(table, column+"\n"+rescued)
}

// expectRefusals checks the output of refused.py or Refused.java. It returns the lines
// after those that both print, and the numbers that were stored.
func expectRefusals(t *testing.T, output, innocent, misfit, broken string) (rest []string, stored []int) {
	t.Helper()
	want := []string{innocent, misfit, innocent, broken}
	for n := range 30 {
		if n%10 == 5 {
			want = append(want, misfit)
		} else {
			want, stored = append(want, "stored"), append(stored, n)
		}
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if len(lines) < len(want) || !slices.EqualFunc(lines[:len(want)], want, func(line, part string) bool {
		return line == part || part != "stored" && strings.Contains(line, part)
	}) {
		t.Fatalf("got\n%s\nwant %q", output, want)
	}
	return lines[len(want):], stored
}

func TestRefusalAsConfluentKafkaSeesIt(t *testing.T) {
	t.Parallel()
	s := serveRefusing(t)
	s.produce("orders", `{"n":100}`)
	output := string(readers.Run(t, "testdata/contract/refused.py", s.kafka, "orders"))
	_, stored := expectRefusals(t, output, "code=_INVALID_DIFFERENT_RECORD", "code=INVALID_RECORD", "code=INVALID_RECORD")
	s.stop()
	s.expectNumbers("orders", append([]int{100}, stored...)...)
}

func TestRefusalAsFranzGoSeesIt(t *testing.T) {
	t.Parallel()
	s := serveRefusing(t)
	var stored []int
	for i, options := range [][]kgo.Opt{
		{kgo.ProducerBatchCompression(kgo.ZstdCompression())},
		{kgo.MaxVersions(kversion.V0_10_2()), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.GzipCompression())},
	} {
		client := s.client(append(options, kgo.AllowAutoTopicCreation(), kgo.ManualFlushing(), kgo.DefaultProduceTopic("orders"))...)
		send := func(values ...string) (errs []error) {
			for _, value := range values {
				client.Produce(patient(t), kgo.StringRecord(value), func(_ *kgo.Record, err error) { errs = append(errs, err) })
			}
			must(t, client.Flush(patient(t)))
			return errs
		}
		// The first record makes the topic known, so that the next ones share a batch.
		must(t, errors.Join(send(fmt.Sprintf(`{"n":%d}`, 2*i))...))
		for _, err := range send(`{"n":-1,"never":1}`, `{"n":"x"}`, `{"n":-2}`) {
			if !errors.Is(err, kerr.InvalidRecord) {
				t.Errorf("client %d: got %v", i, err)
			}
		}
		must(t, errors.Join(send(fmt.Sprintf(`{"n":%d}`, 2*i+1))...))
		stored = append(stored, 2*i, 2*i+1)
	}
	s.produce("other", `{"n":1}`, `{"n":`)
	s.stop()
	s.expectNumbers("orders", stored...)
	if !strings.Contains(s.stderr.String(), "record 1: the value of /n does not fit") {
		t.Errorf("the log lacks the reason, which old clients are not sent:\n%s", &s.stderr)
	}
}
