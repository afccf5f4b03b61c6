package spark

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"lakeward/internal/jvm"
	"lakeward/internal/toolcache"
)

// These must match requirements.txt.
const (
	// Version is the release of Spark.
	Version = "4.1.4"
	// DeltaVersion is the release of Delta Lake.
	DeltaVersion = "4.4.1"
	// DeltaJar and kafkaJar are all that Spark has on its classpath beside its own jars, unless settings say otherwise.
	DeltaJar = "io.delta:delta-spark_4.1_2.13:" + DeltaVersion
	kafkaJar = "org.apache.spark:spark-sql-kafka-0-10_2.13:" + Version
)

// socketVariable names the socket of a Spark that is already running, which
// saves its start when one test is run again and again.
const socketVariable = "LAKEWARD_TEST_SPARK"

var (
	//go:embed requirements.txt
	requirements string
	//go:embed testdata/server.py
	serverSource string
)

// Spark is a running Spark. It is safe for concurrent use, and each call has a
// session of its own, in UTC.
type Spark struct {
	socket string
	// stop closes Spark's standard input, as the end of the test binary does at the latest.
	stop func()
}

var shared struct {
	sync.Mutex
	spark *Spark
}

// Shared returns the test binary's Spark, whose tests name tables by path.
func Shared(tb testing.TB) *Spark {
	tb.Helper()
	if socket := os.Getenv(socketVariable); socket != "" {
		return &Spark{socket: socket}
	}
	shared.Lock()
	defer shared.Unlock()
	if shared.spark == nil {
		shared.spark = start(tb, nil)
	}
	return shared.spark
}

// StopShared ends the shared Spark, if there is one. TestMain calls it.
func StopShared() {
	shared.Lock()
	defer shared.Unlock()
	if shared.spark != nil {
		shared.spark.stop()
		shared.spark = nil
	}
}

// Start returns a Spark with settings of its own, which stops with the test.
func Start(tb testing.TB, settings map[string]string) *Spark {
	tb.Helper()
	s := start(tb, settings)
	tb.Cleanup(s.stop)
	return s
}

func start(tb testing.TB, settings map[string]string) *Spark {
	tb.Helper()
	python, err := toolcache.Python(requirements)
	if err != nil {
		tb.Fatalf("installing Spark: %v", err)
	}
	all := map[string]string{
		"spark.driver.extraClassPath":   jvm.Classpath(tb, DeltaJar, kafkaJar),
		"spark.driver.memory":           "2g",
		"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m",
	}
	maps.Copy(all, settings)
	s, err := launch(python, all)
	if err != nil {
		tb.Fatalf("starting Spark: %v", err)
	}
	return s
}

func launch(python string, settings map[string]string) (*Spark, error) {
	dir, err := os.MkdirTemp("", "spark")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	s := &Spark{socket: filepath.Join(dir, "socket")}
	text, _ := json.Marshal(settings) // strings always marshal
	cmd := exec.CommandContext(context.Background(), python, "-c", serverSource, s.socket, string(text))
	cmd.Dir, cmd.Stderr = dir, log
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+dir, "PYSPARK_PYTHON="+python, "TZ=UTC")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, err
	}
	s.stop = func() {
		_ = input.Close()
		_ = cmd.Wait()
		_ = os.RemoveAll(dir)
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "ready" {
			return s, nil
		}
	}
	said, _ := os.ReadFile(log.Name())
	s.stop()
	return nil, fmt.Errorf("it ended with:\n%s", said)
}
