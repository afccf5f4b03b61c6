package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lakeward/internal/readers"
)

const firstRecord = `{"id":1,"name":"Ada"}`

func pages(t *testing.T) []string {
	t.Helper()
	docs, err := filepath.Glob("../docs/*.md")
	must(t, err)
	return append(docs, "../README.md")
}

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func blocks(t *testing.T, page string, languages ...string) []string {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	var found []string
	for _, match := range fence.FindAllStringSubmatch(string(text), -1) {
		if slices.Contains(languages, match[1]) {
			found = append(found, match[2])
		}
	}
	return found
}

var comment = regexp.MustCompile(`(^|\s+)#.*`)

func shellLines(t *testing.T, page string) []string {
	t.Helper()
	var lines []string
	for _, block := range blocks(t, page, "sh", "bash", "shell") {
		for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", " ")) {
			if line = strings.TrimSpace(comment.ReplaceAllString(line, "")); line != "" {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

var ownCommand = regexp.MustCompile(`^(?:go run \./cmd/lakeward|(?:\./)?(?:bin/)?lakeward) ([^|>&]*)`)

func endlessTail(arguments string) bool {
	return strings.HasPrefix(arguments, "tail") && !strings.Contains(arguments, "--to-end") && !strings.Contains(arguments, "--count")
}

// shell runs a line in the server's directory, with this server in place of the default one.
func (s *server) shell(line string) {
	s.t.Helper()
	line = strings.NewReplacer(
		"localhost:9092", s.localhost(), "127.0.0.1:9092", s.kafka, "http://127.0.0.1:8081", s.http, "http://localhost:8081", s.http,
	).Replace(line)
	cmd := command(patient(s.t), s.dir, "sh", "-c", line)
	cmd.Env = append(cmd.Env, "LAKEWARD_SERVER="+s.http, "LAKEWARD="+binary)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Errorf("%s: %v\n%s", line, err, out)
	}
}

func TestExamplesInTheDocs(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	s.produce("users", firstRecord, `{"id":`)
	s.awaitRows("users", 1)
	s.awaitRows("users~rejected", 1)
	ran := map[string]int{}
	for _, page := range pages(t) {
		for _, block := range blocks(t, page, "yaml") {
			ran["yaml"]++
			s.shell(`"$LAKEWARD" tables --config ` + writeFile(t, filepath.Base(page)+".yaml", block))
		}
		for _, block := range blocks(t, page, "python") {
			example := readers.Command(patient(t), t, writeFile(t, "example.py", block))
			example.Dir = s.dir
			out, err := example.CombinedOutput()
			if err != nil {
				t.Errorf("%s:\n%s%v\n%s", page, block, err, out)
			}
			if strings.Contains(string(out), "Ada") {
				ran["python"]++
			}
		}
		for _, line := range shellLines(t, page) {
			if own := ownCommand.FindStringSubmatch(line); own != nil {
				ran["lakeward"]++
				if strings.HasPrefix(own[1], "serve") || strings.HasPrefix(own[1], "bench") || endlessTail(own[1]) {
					// These run until stopped, or for long. With --help their flags are still checked.
					own[1] += " --help"
				}
				s.shell(`"$LAKEWARD" ` + own[1])
			} else if targets, ok := strings.CutPrefix(line, "make "); ok {
				ran["make"]++
				if out, err := command(patient(t), "..", "sh", "-c", "make --dry-run "+targets).CombinedOutput(); err != nil {
					t.Errorf("%s: %s: %v\n%s", page, line, err, out)
				}
			}
		}
	}
	if len(ran) != 4 {
		t.Errorf("want examples of YAML, lakeward, make and Python that prints the first record; ran %v", ran)
	}

	reference, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (lakeward_\w+) `).FindAllStringSubmatch(s.get("/metrics"), -1) {
		if !strings.Contains(string(reference), "`"+match[1]+"`") {
			t.Errorf("docs/metrics.md does not list the metric %s", match[1])
		}
	}
}
