package node

import (
	"net"
	"slices"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/status"
)

// openGuard comes before any port is bound.
func (n *Node) openGuard() (*auth.Guard, error) {
	c, o := n.config, n.options
	warning, err := c.CheckExposure()
	if err != nil {
		return nil, err
	}
	if warning != "" {
		o.Logger.Warn(warning)
	}
	options := c.Security.Guard
	options.Logger, options.Registerer, options.Loaded = o.Logger, n.metrics, n.reloads.note
	return auth.Open(options)
}

func httpAccess(c *config.Config, guard *auth.Guard) status.Access {
	listening, _, _ := net.SplitHostPort(c.HTTP)
	advertised, _, _ := net.SplitHostPort(c.Advertise)
	return status.Access{Guard: guard, OpenMetrics: c.Security.OpenMetrics, Hosts: slices.Concat(c.Security.HTTPHosts, []string{listening, advertised})}
}

// HTTPURL is where the HTTP routes are served.
func (n *Node) HTTPURL() string {
	if n.guard.TLS() != nil {
		return "https://" + n.HTTPAddress()
	}
	return "http://" + n.HTTPAddress()
}
