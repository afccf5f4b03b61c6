//go:build interop && linux

package cluster

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	full   = flag.Bool("full", false, "run the scenarios at full size, with the default lease")
	binary = flag.String("binary", "", "the absolute `path` of the program under test (default: build it)")
	logs   = flag.String("logs", "", "keep the logs of all processes in this `directory`")
)

// patience bounds every wait. It is far beyond what a busy machine needs.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	flag.Parse()
	if *binary == "" {
		dir, err := os.MkdirTemp("", "lakeward-cluster-")
		if err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(dir) }()
		*binary = filepath.Join(dir, "lakeward")
		build := exec.Command("go", "build", "-trimpath", "-o", *binary, "lakeward/cmd/lakeward")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			panic(fmt.Sprintf("building the binary: %v\n%s", err, out))
		}
	}
	m.Run()
}

func sized[T any](small, large T) T {
	if *full {
		return large
	}
	return small
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// environment is the developer's without their own settings, credentials for S3 and proxies.
func environment(pairs ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return strings.HasPrefix(name, "LAKEWARD_") || strings.HasPrefix(name, "AWS_") || strings.HasSuffix(name, "_PROXY")
	}), pairs...)
}

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
