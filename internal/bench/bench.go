package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/store/lakes"
)

// Config describes a run on a server of its own.
type Config struct {
	// Executable is the lakeward binary.
	Executable string
	Data       Data
	// Load gets its rows and its topic from Data.
	Load           Load
	CommitInterval time.Duration

	// Dir is where the temporary folder goes, and so chooses the disk. Empty is
	// the system's default.
	Dir string
	// Lake, if set, is used in place of a temporary lake, and kept.
	Lake string
	// RowsFile, if set, gets the rows that were sent, as JSON Lines.
	RowsFile string
}

// checkLake normalises a lake that is to be kept.
func (c *Config) checkLake(ctx context.Context) error {
	lake, err := config.ParseLake(c.Lake)
	if err != nil {
		return fmt.Errorf("lake %.200q: %w", config.Redact(c.Lake), err)
	}
	c.Lake = lake
	kept := lakes.Open(lake)
	names, err := kept.List(ctx, "", "")
	if slices.Contains(names, c.Data.Workload.Name) {
		return fmt.Errorf("%s already exists, and the run would add to it; remove it or name another lake", kept.Location(c.Data.Workload.Name))
	}
	return err
}

// Run makes one measurement. However it ends, it stops its server and removes
// its temporary files.
func Run(ctx context.Context, c Config) (result Result, err error) {
	if err := c.Check(); err != nil {
		return Result{}, err
	}
	dir, err := os.MkdirTemp(c.Dir, "lakeward-bench-")
	if err != nil {
		return Result{}, fmt.Errorf("making a temporary folder: %w; name a folder that exists and is writable", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if c.Lake != "" {
		if err := c.checkLake(ctx); err != nil {
			return Result{}, err
		}
	}
	c.Load.Topic = c.Data.Workload.Name
	if c.Load.Rows, err = Generate(ctx, c.Data, c.Load.maxRows(c.Data.Workload)); err != nil {
		return Result{}, err
	}

	s, err := StartServer(ctx, ServerConfig{Executable: c.Executable, Dir: dir, Lake: c.Lake, CommitInterval: c.CommitInterval})
	if err != nil {
		return Result{}, err
	}
	if result, err = s.Measure(ctx, c.Load); err != nil {
		s.Kill()
		return Result{}, err
	}
	if err := s.Stop(); err != nil {
		return Result{}, err
	}
	if c.RowsFile != "" {
		err = c.Load.Rows.WriteFile(ctx, c.RowsFile, result.Rows)
	}
	return result, err
}

// Measure sends a load, waits for its last commit, and checks that the table has
// gained exactly its rows. A server takes any number of runs, one at a time, on
// new topics or old, so one of them can be a warm-up.
func (s *Server) Measure(ctx context.Context, l Load) (Result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(s.running, func() { fail(context.Cause(s.running)) })()
	result, err := s.measure(ctx, l)
	if err != nil {
		// The server's sockets close a moment before its end is known.
		_ = pause(ctx, retryPause)
		// Whatever failed after an interrupt or that end is only its effect.
		return Result{}, cmp.Or(context.Cause(ctx), err)
	}
	return result, nil
}

func (s *Server) measure(ctx context.Context, l Load) (Result, error) {
	if err := l.Rows.Register(ctx, s.HTTPURL, l.Topic); err != nil {
		return Result{}, err
	}
	tableBefore, err := CountTable(ctx, s.Lake, l.Topic)
	if err != nil {
		return Result{}, err
	}
	l.OpensAtOnce = true
	producer, err := Connect(ctx, s.KafkaAddress, l)
	if err != nil {
		return Result{}, err
	}
	defer producer.Close()
	watcher, err := WatchTable(ctx, s.Lake, l.Topic)
	if err != nil {
		return Result{}, err
	}
	defer watcher.Close()
	watcher.MaxStall += 2 * s.commitInterval
	if runtime.GOOS == "linux" {
		// Where a sandbox forbids this, the peak is that since the server's start.
		_ = ResetPeak(s.PID())
	}
	before, err := s.usage(ctx)
	if err != nil {
		return Result{}, err
	}

	ownBefore := ownCPUSeconds()
	sent, err := producer.Send(ctx)
	if err != nil {
		return Result{}, err
	}
	// A topic has one counter of offsets, whatever its partitions.
	end := slices.Max(sent.EndOffsets)
	commits, err := watcher.Wait(ctx, func(c Commit) bool { return c.Txn >= end })
	if err != nil {
		return Result{}, err
	}
	after, err := s.usage(ctx)
	if err != nil {
		return Result{}, err
	}

	result := Result{
		Workload: l.Rows.data.Workload.Name, Format: l.Rows.data.Format, Variant: l.Rows.data.Variant,
		Connections: l.Connections, Compression: producer.load.Compression,
		ServerCPUSeconds: after.CPUSeconds - before.CPUSeconds, ServerPeakBytes: after.PeakBytes,
		ProducerCPUSeconds: ownCPUSeconds() - ownBefore,
	}
	table, err := CountTable(ctx, s.Lake, l.Topic)
	if err != nil {
		return Result{}, err
	}
	if gained := table.Rows - tableBefore.Rows; gained != int64(sent.Rows) {
		return Result{}, fmt.Errorf("table %q gained %d rows, but %d were acknowledged; this is a bug in Lakeward, please report it", l.Topic, gained, sent.Rows)
	}
	result.Files, result.FileBytes = table.Files, table.Bytes
	result.derive(sent, commits)
	return result, nil
}

// Check refuses values that no run could have.
func (c Config) Check() error {
	if c.CommitInterval <= 0 {
		return fmt.Errorf("commit interval %v is not above zero; use for example 1s", c.CommitInterval)
	}
	return cmp.Or(c.Load.check(), c.Data.check())
}
