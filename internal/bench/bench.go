package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakeward/internal/config"
	"lakeward/internal/store/lakes"
)

const maxConnections = 1000

// Config describes a run.
type Config struct {
	// Executable is the lakeward binary.
	Executable string
	Workload   Workload
	Seed       uint64
	// A run ends after Rows or Duration, whichever comes first. Zero is no
	// limit; without either, it sends the workload's default.
	Rows     int
	Duration time.Duration
	// RowsPerSecond is for all connections together. Zero is as fast as they can.
	RowsPerSecond  int
	Connections    int
	Compression    string
	CommitInterval time.Duration

	// Dir is where the temporary folder goes, and so chooses the disk. Empty is
	// the system's default.
	Dir string
	// Lake, if set, is used in place of a temporary lake, and kept.
	Lake string
	// RowsFile, if set, gets the rows that were sent, as JSON Lines.
	RowsFile string
}

func (c *Config) check() error {
	switch _, known := codecs[c.Compression]; {
	case c.Rows < 0 || c.Duration < 0 || c.RowsPerSecond < 0:
		return errors.New("rows, duration and rate cannot be negative; leave out the one that needs no limit")
	case c.Connections < 1 || c.Connections > maxConnections:
		return fmt.Errorf("%d connections are out of range; use 1 to %d", c.Connections, maxConnections)
	case c.CommitInterval <= 0:
		return fmt.Errorf("commit interval %v is not above zero; use for example 1s", c.CommitInterval)
	case !known:
		return fmt.Errorf("compression %q is unknown; use none, gzip, snappy, lz4 or zstd", c.Compression)
	}
	return nil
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
	if slices.Contains(names, c.Workload.Name) {
		return fmt.Errorf("%s already exists, and the run would add to it; remove it or name another lake", kept.Location(c.Workload.Name))
	}
	return err
}

// maxRows is the most that the run can send.
func (c *Config) maxRows() int {
	if c.Rows == 0 && c.Duration == 0 {
		return c.Workload.DefaultRows
	}
	limit := math.MaxInt
	if c.Rows > 0 {
		limit = c.Rows
	}
	if c.Duration > 0 && c.RowsPerSecond > 0 {
		limit = min(limit, int(math.Ceil(c.Duration.Seconds()*float64(c.RowsPerSecond))))
	}
	return limit
}

// Run makes one measurement. However it ends, it stops its server and removes
// its temporary files.
func Run(ctx context.Context, c Config) (result Result, err error) {
	if err := c.check(); err != nil {
		return Result{}, err
	}
	dir, err := os.MkdirTemp(c.Dir, "lakeward-bench-")
	if err != nil {
		return Result{}, fmt.Errorf("making a temporary folder: %w; name a folder that exists and is writable", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if c.Lake == "" {
		c.Lake = filepath.Join(dir, "lake")
	} else if err := c.checkLake(ctx); err != nil {
		return Result{}, err
	}
	all, err := generate(ctx, c.Workload, c.Seed, c.maxRows())
	if err != nil {
		return Result{}, err
	}

	s, err := startServer(ctx, &c, dir)
	if err != nil {
		return Result{}, err
	}
	result, err = measure(s.running, &c, s, all)
	if err != nil {
		// Whatever failed after an interrupt or the server's end is only its effect.
		if cause := context.Cause(s.running); cause != nil {
			err = cause
		}
		s.kill()
		return Result{}, err
	}
	if err := s.stop(); err != nil {
		return Result{}, err
	}
	if c.RowsFile != "" {
		err = all.writeFile(ctx, c.RowsFile, result.Rows)
	}
	return result, err
}

func measure(ctx context.Context, c *Config, s *server, all rows) (Result, error) {
	load, err := connect(ctx, c, s.kafkaAddress, all)
	if err != nil {
		return Result{}, err
	}
	defer load.close()
	cpuBefore, err := s.cpuSeconds(ctx)
	if err != nil {
		return Result{}, err
	}

	table := newTable(c)
	var commits []commit
	load.start = time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return load.send(groupCtx) })
	group.Go(func() (err error) {
		commits, err = table.watch(groupCtx, &load.progress)
		return err
	})
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	cpuAfter, err := s.cpuSeconds(ctx)
	if err != nil {
		return Result{}, err
	}

	sent := int(load.acknowledged.Load())
	result := Result{
		Workload:         c.Workload.Name,
		Connections:      c.Connections,
		Compression:      c.Compression,
		Rows:             sent,
		JSONBytes:        all.sizeBytes(sent),
		ServerCPUSeconds: cpuAfter - cpuBefore,
	}
	if result.Files, result.FileBytes, err = table.check(ctx, sent); err != nil {
		return Result{}, err
	}
	result.derive(load.samples(), commits)
	return result, nil
}
