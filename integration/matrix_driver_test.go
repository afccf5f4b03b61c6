//go:build interop

package integration

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/toolcache"
)

// matrixSettings go by the client's own names, so that docs/clients.md can print what was used.
type matrixSettings map[string]any

type matrixHeader struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

type matrixRecord struct {
	Key     []byte         `json:"key"`
	Value   []byte         `json:"value"`
	Headers []matrixHeader `json:"headers"`
	// Partition is nil to leave the choice to the client.
	Partition *int32 `json:"partition"`
}

// matrixStep is one line of a plan. A step with another topic than the one before
// gets a new producer, which has the client's defaults but for Settings.
type matrixStep struct {
	Topic    string         `json:"topic"`
	Settings matrixSettings `json:"settings"`
	Records  []matrixRecord `json:"records"`
	// End is "commit" or "abort" to send the records in a transaction, which ends
	// after they are acknowledged.
	End string `json:"end"`
}

// matrixDriver is a client library that follows a plan.
type matrixDriver struct {
	version string
	// send returns the client's report on each record: why it failed, or "" for
	// delivered. Any other failure is the error.
	send func(ctx context.Context, step matrixStep) ([]string, error)
}

const matrixDrivers = "testdata/matrix/"

// startDriver starts a program that reads and prints JSON. The command must end with the test's context.
func startDriver(t *testing.T, cmd *exec.Cmd) (*json.Encoder, *json.Decoder) {
	t.Helper()
	var log transcript
	cmd.Stderr = &log
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if text := log.String(); t.Failed() {
			t.Logf("the client's log ends:\n%s", text[max(0, len(text)-4000):])
		}
	})
	return json.NewEncoder(stdin), json.NewDecoder(stdout)
}

// matrixProcess drives a program that prints its library's version, then reads
// steps and prints their reports, each as a line of JSON.
func matrixProcess(t *testing.T, cmd *exec.Cmd) matrixDriver {
	t.Helper()
	steps, answers := startDriver(t, cmd)
	exchange := func(ctx context.Context, step *matrixStep, answer any) error {
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
		if step != nil {
			if err := steps.Encode(step); err != nil {
				return err
			}
		}
		err := answers.Decode(answer)
		if errors.Is(err, io.EOF) {
			err = errors.Join(errors.New("the client ended without an answer"), ctx.Err())
		}
		return err
	}
	d := matrixDriver{send: func(ctx context.Context, step matrixStep) (reports []string, err error) {
		err = exchange(ctx, &step, &reports)
		return reports, err
	}}
	must(t, exchange(patient(t), nil, &d.version))
	return d
}

func matrixJava(version string) func(*testing.T, *matrixTap) matrixDriver {
	return func(t *testing.T, tap *matrixTap) matrixDriver {
		classpath := jvm.Classpath(t, "org.apache.kafka:kafka-clients:"+version,
			"com.google.code.gson:gson:2.11.0", "org.slf4j:slf4j-api:2.0.17", "org.slf4j:slf4j-simple:2.0.17")
		return matrixProcess(t, jvm.Command(t.Context(), classpath,
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", matrixDrivers+"Driver.java", tap.address))
	}
}

func matrixPython(script, requirements string) func(*testing.T, *matrixTap) matrixDriver {
	return func(t *testing.T, tap *matrixTap) matrixDriver {
		python, err := toolcache.Python(requirements)
		must(t, err)
		return matrixProcess(t, exec.CommandContext(t.Context(), python, matrixDrivers+script, tap.address))
	}
}

func matrixKafkaJS(t *testing.T, tap *matrixTap) matrixDriver {
	return matrixProcess(t, kafkaJSCommand(t, matrixDrivers+"driver.js", tap.address))
}

// kafkaJSCommand runs a script with the pinned packages.
func kafkaJSCommand(t *testing.T, args ...string) *exec.Cmd {
	manifest, err := os.ReadFile(matrixDrivers + "package.json")
	must(t, err)
	lock, err := os.ReadFile(matrixDrivers + "package-lock.json")
	must(t, err)
	dir, err := toolcache.Install("node", sha256.Sum256(fmt.Append(manifest, string(lock))), func(dir string) error {
		if err := errors.Join(
			os.WriteFile(filepath.Join(dir, "package.json"), manifest, 0o600),
			os.WriteFile(filepath.Join(dir, "package-lock.json"), lock, 0o600),
		); err != nil {
			return err
		}
		return toolcache.Run(dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	})
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
	return cmd
}
