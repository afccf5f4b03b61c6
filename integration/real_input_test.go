package integration

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"testing"

	"lakeward/internal/readers"
)

func goCommand(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s%s", args, err, out, &stderr)
	}
	return out
}

func TestEveryValueOfRealInputIsFoundAgain(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), "--commit-interval", "10ms")
	var claims []claim
	for topic, stream := range map[string][]byte{
		"go-test":  goCommand(t, "test", "-json", "-short", "-vet=off", "net/url"),
		"go-list":  goCommand(t, "list", "-json", "std"),
		"botocore": readers.Run(t, "testdata/botocore_models.py"),
	} {
		// Records are sent as their source printed them; the checker takes one a line.
		var sent, lines []string
		for _, value := range decodeAll[json.RawMessage](t, stream) {
			var line bytes.Buffer
			must(t, json.Compact(&line, value))
			sent, lines = append(sent, string(value)), append(lines, line.String())
		}
		if len(sent) < 100 {
			t.Fatalf("%s gave only %d records", topic, len(sent))
		}
		// Several commits make later records meet the columns that earlier ones fixed.
		rows := 0
		for part := range slices.Chunk(sent, len(sent)/4+1) {
			s.produce(topic, part...)
			rows += len(part)
			s.awaitRows(topic, rows)
		}
		claims = append(claims, claim{topic, lines})
	}
	s.stop()
	for i, v := range s.verify(claims...) {
		t.Logf("%s: %d records, %d values in columns, %d rescued", claims[i].table, len(claims[i].records), v.InColumns, v.Rescued)
		if v.Failure == "" && v.InColumns < 10*v.Rescued {
			t.Errorf("%s: over a tenth of the values have no column", claims[i].table)
		}
	}
}
