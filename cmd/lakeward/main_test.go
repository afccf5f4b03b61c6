package main

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/config"
	"lakeward/internal/node"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lakeward": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// No script may reach, or take the ports of, a server that the developer runs.
			env.Setenv("LAKEWARD_KAFKA", "127.0.0.1:0")
			env.Setenv("LAKEWARD_HTTP", "127.0.0.1:0")
			env.Setenv("LAKEWARD_SERVER", "127.0.0.1:0")
			// The race detector would otherwise wait a second at each exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[nodeKey] = &scriptNode{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":       exits,
			"start-node":  nodeCommand((*scriptNode).start),
			"stop-node":   nodeCommand((*scriptNode).stop),
			"produce":     nodeCommand((*scriptNode).produce),
			"await-state": nodeCommand((*scriptNode).awaitState),
		},
	})
}

// exits takes the code with which a program must fail, and its command line.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

const nodeKey = "node"

// scriptNode is the node that a script's commands talk to. Its lake is $WORK/lake.
type scriptNode struct {
	node *node.Node
	end  func() error
}

func nodeCommand(run func(*scriptNode, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		run(ts.Value(nodeKey).(*scriptNode), ts, args)
	}
}

// start takes serve's flags, and sets $LAKEWARD_SERVER and $BROKER.
func (s *scriptNode) start(ts *testscript.TestScript, flags []string) {
	c, err := config.FromArgs(append([]string{
		"--data", ts.MkAbs("data"), "--lake", ts.MkAbs("lake"), "--kafka=127.0.0.1:0", "--http=127.0.0.1:0",
		"--memory=64MiB", "--commit-interval=10ms",
	}, flags...)...)
	ts.Check(err)
	s.node, err = node.Start(c, node.Options{Logger: slog.New(slog.DiscardHandler)})
	ts.Check(err)
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- s.node.Run(ctx) }()
	end := sync.OnceValue(func() error { cancel(); return <-result })
	s.end = end
	ts.Defer(func() { _ = end() })
	ts.Setenv("LAKEWARD_SERVER", s.node.HTTPAddress())
	ts.Setenv("BROKER", s.node.KafkaAddress())
}

// stop leaves a stuck table's records in the WAL, as serve does.
func (s *scriptNode) stop(ts *testscript.TestScript, _ []string) {
	if err := s.end(); !errors.Is(err, node.ErrUncommitted) {
		ts.Check(err)
	}
}

// produce takes a topic and a file, and sends each line as a record.
func (s *scriptNode) produce(ts *testscript.TestScript, args []string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.node.KafkaAddress()), kgo.DefaultProduceTopic(args[0]))
	ts.Check(err)
	defer client.Close()
	var records []*kgo.Record
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		records = append(records, kgo.StringRecord(strings.TrimSuffix(line, "\n")))
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	ts.Check(client.ProduceSync(ctx, records...).FirstErr())
}

// awaitState takes a table and a pattern for its state. A table that is ok must also have nothing left to commit.
func (s *scriptNode) awaitState(ts *testscript.TestScript, args []string) {
	state := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		for _, t := range s.node.Tables() {
			if t.Name == args[0] && state.MatchString(t.State) && (t.State != "ok" || t.PendingRecords == 0 && t.PendingBytes == 0) {
				return
			}
		}
	}
	ts.Fatalf("the tables are %+v", s.node.Tables())
}
