package readers

import (
	"bytes"
	_ "embed"
	"os/exec"
	"sync"
	"testing"

	"lakeward/internal/toolcache"
)

//go:embed requirements.txt
var requirements string

var interpreter = sync.OnceValues(func() (string, error) { return toolcache.Python(requirements) })

// Python returns the path of the interpreter.
func Python(tb testing.TB) string {
	tb.Helper()
	python, err := interpreter()
	if err != nil {
		tb.Fatalf("installing the outside readers: %v", err)
	}
	return python
}

// Run runs a script and returns what it printed. The test fails if the script does.
func Run(tb testing.TB, script string, args ...string) []byte {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), Python(tb), append([]string{script}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s %v: %v\n%s%s", script, args, err, out, &stderr)
	}
	return out
}
