package readers

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

//go:embed requirements.txt
var requirements []byte

var interpreter = sync.OnceValues(install)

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

func install() (string, error) {
	ctx := context.Background()
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	cache := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), ".cache")
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	// The test binaries of several packages start at once.
	lock, err := os.Create(filepath.Join(cache, "readers.lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	digest := sha256.Sum256(requirements)
	dir := filepath.Join(cache, fmt.Sprintf("readers-%x", digest[:6]))
	python, ready := filepath.Join(dir, "bin", "python"), filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return python, nil
	}
	for _, step := range [][]string{
		{"python3", "-m", "venv", "--clear", dir},
		// Without --no-deps, pip would add packages whose versions nothing pins.
		append([]string{python, "-m", "pip", "install", "--quiet", "--no-deps"}, strings.Fields(string(requirements))...),
	} {
		if out, err := exec.CommandContext(ctx, step[0], step[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", strings.Join(step, " "), err, out)
		}
	}
	return python, os.WriteFile(ready, nil, 0o600)
}
