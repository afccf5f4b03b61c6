package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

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

Every flag is also a variable (--commit-interval is LAKEWARD_COMMIT_INTERVAL)
and a key in the --config file (commit_interval), in that order of precedence.

SIGTERM or Ctrl-C commits what the server holds and exits. A second signal exits
at once; acknowledged records are then committed at the next start.`,
		Example: `  lakeward serve
  lakeward serve --data /var/lib/lakeward --lake /srv/lake --memory 2GiB
  lakeward serve --lake s3://bucket/lake
  lakeward serve --lake s3://bucket/lake --etcd etcd:2379 --advertise balancer:9092
  lakeward serve --kafka 0.0.0.0:9092 --users users.yaml --tls-cert cert.pem --tls-key key.pem
  lakeward serve --config lakeward.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			return serve(cmd.Context(), c, cmd.OutOrStdout(), newLogger(c, cmd.ErrOrStderr()))
		},
	}
	config.AddFlags(cmd.Flags(), config.NodeSettings()...)
	return cmd
}

func serve(ctx context.Context, c *config.Config, out io.Writer, logger *slog.Logger) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(node.RuntimeLimitBytes(c.MemoryBytes))
	}
	if !c.Pprof {
		runtime.MemProfileRate = 0 // Nobody could read the samples.
	}
	cores.AddSpareThreads()
	n, err := node.StartUntil(ctx, c, node.Options{Logger: logger, Version: versionName()})
	if err != nil && ctx.Err() != nil && c.Cluster.InLake {
		logger.Warn("stopped before it had a lane", "cause", err)
		return nil
	} else if err != nil {
		return err
	}
	// A server whose output nobody reads must serve all the same.
	_, _ = io.WriteString(out, banner(c, n))

	defer context.AfterFunc(ctx, func() { logger.Info("stopping: committing what the WAL holds; signal again to exit at once") })()
	err = n.Run(ctx)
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

func banner(c *config.Config, n *node.Node) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Kafka:   %s\n", n.KafkaAddress())
	fmt.Fprintf(&b, "HTTP:    %s\n", n.HTTPURL())
	if address := n.GRPCAddress(); address != "" {
		fmt.Fprintf(&b, "gRPC:    %s\n", address)
	}
	if address := n.MQTTAddress(); address != "" {
		fmt.Fprintf(&b, "MQTT:    %s\n", address)
	}
	for _, lake := range c.Lakes() {
		fmt.Fprintf(&b, "Tables:  %s\n", printable(strings.TrimSuffix(lake, "/")+"/<topic>"))
	}
	if c.Cluster.InLake {
		fmt.Fprintf(&b, "WAL:     %s, with a copy in %s\n", printable(strings.TrimSuffix(c.Defaults.Lake, "/")+"/_lakeward/wal"), printable(c.Data))
	} else {
		fmt.Fprintf(&b, "WAL:     %s\n", printable(c.Data))
	}
	if lane, ok := n.Lane(); ok {
		fmt.Fprintf(&b, "Pool:    lane %d, by etcd at %s\n", lane, printable(strings.Join(c.Cluster.Etcd.Endpoints, ",")))
	}
	fmt.Fprintf(&b, "Try:     echo '{\"id\":1,\"name\":\"Ada\"}' | kcat -P -b %s -t users%s\n", cmp.Or(c.Advertise, fromHere(n.KafkaAddress())), kcatSecurity(c))
	return b.String()
}

// kcatSecurity leaves the credentials to the reader's own variables.
func kcatSecurity(c *config.Config) string {
	const login = ` -X sasl.mechanism=SCRAM-SHA-512 -X sasl.username="$NAME" -X sasl.password="$PASSWORD"`
	switch users, secured := c.Security.Guard.UsersFile != "", c.Security.Guard.CertificateFile != ""; {
	case users && secured:
		return " -X security.protocol=SASL_SSL" + login
	case users:
		return " -X security.protocol=SASL_PLAINTEXT" + login
	case secured:
		return " -X security.protocol=SSL"
	}
	return ""
}

// fromHere is how a client on this machine reaches a bound address.
func fromHere(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "127.0.0.1" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}

func newLogger(c *config.Config, out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogJSON {
		return slog.New(warn.Throttle(slog.NewJSONHandler(out, options)))
	}
	return slog.New(warn.Throttle(slog.NewTextHandler(out, options)))
}
