package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/node"
	"lakeward/internal/status"
)

// addresses is what --json prints once the server is ready.
type addresses struct {
	Kafka      string   `json:"kafka"`
	HTTP       string   `json:"http"`
	GRPC       string   `json:"grpc,omitempty"`
	MQTT       string   `json:"mqtt,omitempty"`
	StatusPage string   `json:"status_page"`
	Lakes      []string `json:"lakes"`
	Data       string   `json:"data"`
}

func printAddresses(cmd *cobra.Command, c *config.Config, n *node.Node) error {
	if wantsJSON(cmd) {
		return printJSONLines(cmd, []addresses{{n.KafkaAddress(), n.HTTPURL(), n.GRPCAddress(), n.MQTTAddress(), statusPage(n), c.Lakes(), c.Data}})
	}
	_, err := io.WriteString(cmd.OutOrStdout(), banner(c, n))
	return err
}

// statusPage is the address to open in a browser on this machine.
func statusPage(n *node.Node) string {
	scheme, address, _ := strings.Cut(n.HTTPURL(), "://")
	return scheme + "://" + fromHere(address) + "/"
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
	fmt.Fprintf(&b, "Status:  %s\n", statusPage(n))
	address, guard := cmp.Or(c.Advertise, fromHere(n.KafkaAddress())), c.Security.Guard
	fmt.Fprintf(&b, "Try:     %s\n", status.KcatExample(address, "users", guard.UsersFile != "", guard.CertificateFile != ""))
	return b.String()
}

// fromHere is how a client on this machine reaches a bound address.
func fromHere(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "127.0.0.1" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
