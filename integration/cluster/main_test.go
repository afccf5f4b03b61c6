//go:build interop && linux

package cluster

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakeward/integration/internal/expect"
)

var (
	full   = flag.Bool("full", false, "run the scenarios at full size, with the default lease")
	binary = flag.String("binary", "", "the absolute `path` of the program under test (default: build it)")
	logs   = flag.String("logs", "", "keep the logs of all processes in this `directory`")
)

const patience = expect.Patience

var await, patient, must = expect.Polling(25 * time.Millisecond), expect.Patient, expect.NoError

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
