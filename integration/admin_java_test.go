//go:build interop

package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/jvm"
)

var adminScripts = map[string]string{
	"kafka-topics.sh":         "org.apache.kafka.tools.TopicCommand",
	"kafka-configs.sh":        "org.apache.kafka.tools.ConfigCommand",
	"kafka-delete-records.sh": "org.apache.kafka.tools.DeleteRecordsCommand",
}

func (s *server) adminScript(t *testing.T, line string) (string, error) {
	words := strings.Fields(strings.ReplaceAll(line, "localhost:9092", s.localhost()))
	cmd := kafkaTool(t, adminScripts[words[0]], words[1:]...)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// runPage runs a page's shell lines, but for those of lakeward, which TestExamplesInTheDocs runs.
func (s *server) runPage(t *testing.T, page string) {
	for _, line := range shellLines(t, page) {
		if program, _, _ := strings.Cut(line, " "); adminScripts[program] != "" {
			if out, err := s.adminScript(t, line); err != nil {
				t.Fatalf("%s: %v\n%s", line, err, out)
			}
		} else if program != "lakeward" {
			s.shell(line)
		}
	}
}

func TestInteropRetentionIsSetAndDroppedAsTheDocsSay(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("orders", `{"n":1}`)
	s.runPage(t, "../docs/retention.md")
	configs := s.topicConfigs("orders")
	adminSame(t, []string{configs["retention.bytes"], configs["retention.ms"]}, []string{"1073741824", "604800000"})

	s.produce("users", firstRecord)
	s.runPage(t, "../docs/erasing.md")
	starts, err := s.admin().ListStartOffsets(patient(t), "users")
	must(t, err)
	adminSame(t, starts["users"][0].Offset, 1)
}

// The terminal session in the docs is run as it stands. Three dots stand for any text.
func TestInteropKafkaTopicsAndConfigs(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1h")
	steps := strings.Split("\n"+blocks(t, "../docs/topics.md", "console")[0], "\n$ ")[1:]
	for _, step := range steps {
		line, shown, _ := strings.Cut(step, "\n")
		if strings.Contains(line, "--delete") {
			s.produce("logs", `{"n":1}`)
			s.produce("logs", `{"n":2}`)
		}
		out, err := s.adminScript(t, line)
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		for want := range strings.Lines(shown) {
			parts := strings.Split(strings.TrimSpace(want), "...")
			for i := range parts {
				parts[i] = regexp.QuoteMeta(strings.TrimSpace(parts[i]))
			}
			if !regexp.MustCompile(`(?m)^\s*` + strings.Join(parts, ".*") + `$`).MatchString(out) {
				t.Errorf("%s printed\n%swithout %q", line, out, want)
			}
		}
	}
	adminSame(t, read[landedAs](s, "", "logs")[0], []landedAs{{Text: `{"n":1}`}, {Text: `{"n":2}`}})

	if out, err := s.adminScript(t, "kafka-topics.sh --bootstrap-server localhost:9092 --describe --topic logs"); err == nil || !strings.Contains(out, "does not exist") {
		t.Errorf("describing the deleted topic: %v\n%s", err, out)
	}
	out, err := s.adminScript(t, "kafka-configs.sh --bootstrap-server localhost:9092 --describe --all --entity-type brokers")
	if err != nil || !strings.Contains(out, "lakeward.commit.interval=1h0m0s") {
		t.Errorf("describing the broker: %v\n%s", err, out)
	}
	adminSame(t, len(s.listTopics()), 0)
}

func TestInteropJavaAdmin(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "1h")
	classpath := jvm.Classpath(t, "org.springframework.kafka:spring-kafka:4.2.0", "org.slf4j:slf4j-simple:2.0.20")
	out := runTool(t, jvm.Command(patient(t), classpath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "testdata/admin/Topics.java", s.localhost()))
	adminSame(t, slices.Collect(strings.Lines(out)), []string{
		"at first: unknown unknown\n",
		"declared: 3 partitions, text\n",
		"declared again: 5 partitions, json\n",
		"deleted: unknown unknown\n",
		"sent to: 1 partitions, auto\n",
	})
	s.stop()
	adminSame(t, read[landedAs](s, "", "beans")[0], []landedAs{{Text: `{"n":1}`}, {N: 2}, {N: 3}})
}
