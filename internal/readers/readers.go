package readers

import (
	"bytes"
	"context"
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

// launcher runs a script and exits without finalising the interpreter, which
// pyarrow's and delta-rs's threads can abort after the script has succeeded.
const launcher = `
import os, runpy, sys, traceback
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
failed = False
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
except BaseException as error:
    if failed := not isinstance(error, SystemExit) or bool(error.code):
        traceback.print_exc()
sys.stdout.flush()
sys.stderr.flush()
os._exit(failed)
`

// Command returns the command that runs a script which reads or writes tables.
func Command(ctx context.Context, tb testing.TB, script string, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.CommandContext(ctx, Python(tb), append([]string{"-c", launcher, script}, args...)...)
}

// Run runs a script and returns what it printed. The test fails if the script does.
func Run(tb testing.TB, script string, args ...string) []byte {
	tb.Helper()
	cmd := Command(tb.Context(), tb, script, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s %v: %v\n%s%s", script, args, err, out, &stderr)
	}
	return out
}
