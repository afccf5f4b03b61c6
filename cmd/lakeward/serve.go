package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/cores"
	"lakeward/internal/node"
	"lakeward/internal/warn"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Accept records from Kafka producers and commit them to tables",
		Long: `Accept records from Kafka producers and commit them to Delta tables. A topic's
first record creates its table.

Every setting is also a variable (--commit-interval is LAKEWARD_COMMIT_INTERVAL)
and a key in the --config file (commit_interval), in that order of precedence.

SIGHUP reloads the topic settings of that file, the users and the certificates.

SIGTERM or Ctrl-C commits what the server holds and exits. A second signal exits
at once; acknowledged records are then committed at the next start.`,
		Example: `  lakeward serve
  lakeward serve --data /var/lib/lakeward --lake /srv/lake --memory 2GiB
  lakeward serve --lake s3://bucket/lake
  lakeward serve --lake s3://bucket/lake --etcd etcd:2379 --advertise balancer:9092
  lakeward serve --kafka 0.0.0.0:9092 --users users.yaml --tls-cert cert.pem --tls-key key.pem
  lakeward serve --config lakeward.yaml`,
		SuggestFor: []string{"start", "run", "server"},
		Args:       noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// From here on a SIGHUP cannot end the process. One that comes during the start waits for it.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			_, exposed := c.CheckExposure()
			if err := cmp.Or(exposed, c.CheckCatalog()); err != nil {
				return misuse(err)
			}
			// A signal is the usual end of a server, and excuses no failure.
			return withCode(exitFailed, serve(cmd, c, hangups))
		},
	}
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), config.NodeSettings()...)
	return cmd
}

func serve(cmd *cobra.Command, c *config.Config, hangups <-chan os.Signal) error {
	ctx, level := cmd.Context(), new(slog.LevelVar)
	level.Set(c.LogLevel)
	logger, flush := newLogger(level, c.LogJSON, cmd.ErrOrStderr())
	defer flush()
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(node.RuntimeLimitBytes(c.MemoryBytes))
	}
	if !c.Pprof {
		runtime.MemProfileRate = 0 // Nobody could read the samples.
	}
	cores.AddSpareThreads()
	n, err := node.StartUntil(ctx, c, node.Options{Logger: logger, LogLevel: level, Version: versionName()})
	if _, wrong := errors.AsType[node.SettingsError](err); wrong {
		return misuse(err)
	} else if err != nil && ctx.Err() != nil && c.Cluster.InLake {
		logger.Warn("stopped before it had a lane", "cause", err)
		return nil
	} else if err != nil {
		return err
	}
	// A server whose output nobody reads must serve all the same.
	_ = printAddresses(cmd, c, n)

	defer context.AfterFunc(ctx, func() { logger.Info("stopping: committing what the WAL holds; signal again to exit at once") })()
	running, ended := context.WithCancel(ctx)
	var reloader sync.WaitGroup
	reloader.Go(func() { reloadOn(running, hangups, n, cmd) })
	err = n.Run(ctx)
	ended()
	reloader.Wait()
	switch {
	case !errors.Is(err, node.ErrUncommitted):
		return err
	case c.Cluster.InLake:
		logger.Warn("stopped with records in the WAL; they are safe in the lake, and another node or the next start commits them", "cause", err)
	default:
		logger.Warn("stopped with records in the WAL; keep the data directory, and the next start commits them", "data", c.Data, "cause", err)
	}
	return nil
}

func reloadOn(ctx context.Context, hangups <-chan os.Signal, n *node.Node, cmd *cobra.Command) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			n.Reload(ctx, func() (*config.Config, error) {
				c, _, err := config.Load(cmd.Flags(), os.Environ()) // The start gave the same warnings.
				return c, err
			})
		}
	}
}

func newLogger(level slog.Leveler, asJSON bool, out io.Writer) (_ *slog.Logger, flush func()) {
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if asJSON {
		handler = slog.NewJSONHandler(out, options)
	}
	handler, flush = warn.Throttle(handler)
	return slog.New(handler), flush
}
