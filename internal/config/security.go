package config

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"lakeward/internal/auth"
)

const sessionLifetimeFloor = time.Second

// Security is how clients are authenticated, and how commands authenticate.
type Security struct {
	// Guard lacks its logger and its registerer.
	Guard          auth.Options
	AllowAnonymous bool
	OpenMetrics    bool
	// HTTPHosts are further names by which clients without credentials reach the HTTP port.
	HTTPHosts []string
	Client    Credentials

	// inlined names a setting that holds a file's content instead of its path.
	inlined string
}

// Credentials are what a command shows to a server, and whom it trusts.
type Credentials struct {
	User, Password, PasswordFile string
	Token, TokenFile             string
	CAFile                       string
	CertificateFile, KeyFile     string
}

// ServerFlags are the settings of a command that calls a running server. The
// secrets themselves are no flags, since every user of a machine can see those.
var ServerFlags = []string{"server", "server-user", "server-password-file", "server-token-file", "server-ca", "server-cert", "server-key"}

var securitySettings = []setting{
	securityFile("users", "require authentication, with the users and rights in this `FILE`", func(s *Security) *string { return &s.Guard.UsersFile }),
	securitySwitch("allow-anonymous", "listen beyond loopback without authentication", func(s *Security) *bool { return &s.AllowAnonymous }),
	securityFile("tls-cert", "serve TLS on all ports, with the certificate chain in this PEM `FILE`", func(s *Security) *string { return &s.Guard.CertificateFile }),
	securityFile("tls-key", "the PEM `FILE` with the key of --tls-cert", func(s *Security) *string { return &s.Guard.KeyFile }),
	securityFile("tls-client-ca", "accept client certificates from the authorities in this PEM `FILE`", func(s *Security) *string { return &s.Guard.ClientCAFile }),
	securityText("oidc-issuer", "accept tokens from the OIDC provider at this `URL`", func(s *Security) *string { return &s.Guard.Issuer }),
	securityText("oidc-audience", "the `AUDIENCE` that a token must be for", func(s *Security) *string { return &s.Guard.Audience }),
	securityText("oidc-name-claim", "the `CLAIM` that names a token's user (default: sub)", func(s *Security) *string { return &s.Guard.NameClaim }),
	{
		name: "session-lifetime", usage: "have SASL clients authenticate again after this `DURATION` (default: when their token expires)",
		node: func(c *Config, v string) (err error) {
			if c.Security.Guard.SessionLifetime, err = parseDuration(v); err == nil && c.Security.Guard.SessionLifetime < sessionLifetimeFloor {
				err = fmt.Errorf("too short; give at least %v", sessionLifetimeFloor)
			}
			return err
		},
	},
	securitySwitch("open-metrics", "serve /metrics without authentication", func(s *Security) *bool { return &s.OpenMetrics }),
	{
		name: "http-hosts", usage: "further host `NAMES`, with commas between, at which plain HTTP is served without credentials",
		node: func(c *Config, v string) error {
			if strings.ContainsAny(v, ":/*") {
				return errors.New("not a list of host names; leave out schemes, ports and wildcards")
			}
			c.Security.HTTPHosts = strings.Fields(strings.ReplaceAll(v, ",", " "))
			return nil
		},
	},

	securityText("server-user", "log in to the server with this `NAME`, and LAKEWARD_SERVER_PASSWORD or --server-password-file", func(s *Security) *string { return &s.Client.User }),
	securityText("server-password", "", func(s *Security) *string { return &s.Client.Password }),
	securityFile("server-password-file", "read the password of --server-user from this `FILE`", func(s *Security) *string { return &s.Client.PasswordFile }),
	securityText("server-token", "", func(s *Security) *string { return &s.Client.Token }),
	securityFile("server-token-file", "log in with the OIDC token in this `FILE`; LAKEWARD_SERVER_TOKEN can hold one instead", func(s *Security) *string { return &s.Client.TokenFile }),
	securityFile("server-ca", "trust the authorities in this PEM `FILE` instead of the system's", func(s *Security) *string { return &s.Client.CAFile }),
	securityFile("server-cert", "log in with the client certificate in this PEM `FILE`", func(s *Security) *string { return &s.Client.CertificateFile }),
	securityFile("server-key", "the PEM `FILE` with the key of --server-cert", func(s *Security) *string { return &s.Client.KeyFile }),
}

// securityText never fails, so its value is never quoted in an error.
func securityText(name, usage string, field func(*Security) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		*field(&c.Security) = v
		return nil
	}}
}

// securityFile refuses an empty path: a script's unset variable must not turn security off.
func securityFile(name, usage string, field func(*Security) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) (err error) {
		if strings.Contains(v, "-----BEGIN") {
			c.Security.inlined = name // An error from here would quote the key.
			return nil
		}
		if *field(&c.Security), err = parseDirectory(v); err != nil {
			return errors.New("not a file; give a local path")
		}
		return nil
	}}
}

func securitySwitch(name, usage string, field func(*Security) *bool) setting {
	return setting{name: name, fallback: "false", usage: usage, boolean: true, node: func(c *Config, v string) (err error) {
		*field(&c.Security), err = parseChoice(v, map[string]bool{
			"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false,
		})
		return err
	}}
}

func (c *Config) checkSecurity() error {
	g := &c.Security.Guard
	switch {
	case c.Security.inlined != "":
		return fmt.Errorf("--%s holds PEM text; save that in a file, and give its path", c.Security.inlined)
	case (g.CertificateFile == "") != (g.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together; give both")
	case (g.Issuer == "") != (g.Audience == ""):
		return errors.New("--oidc-issuer and --oidc-audience go together; give both")
	case g.ClientCAFile != "" && g.CertificateFile == "":
		return errors.New("--tls-client-ca needs TLS; give --tls-cert and --tls-key")
	case g.UsersFile == "" && (g.ClientCAFile != "" || g.Issuer != "" || g.SessionLifetime != 0):
		return errors.New("--tls-client-ca, --oidc-issuer and --session-lifetime need --users, the file that gives each name its rights; 'lakeward user add' creates it")
	case g.UsersFile != "" && c.Security.AllowAnonymous:
		return errors.New("--users refuses anonymous clients and --allow-anonymous admits them; give only one")
	}
	return nil
}

// CheckExposure refuses to let a network in unasked, and warns of secrets that it
// could overhear. Only a node that is about to listen calls it.
func (c *Config) CheckExposure() (warning string, err error) {
	s := &c.Security
	for _, listener := range [][2]string{{"kafka", c.Kafka}, {"http", c.HTTP}, {"grpc", c.GRPC}, {"mqtt", c.MQTT.Address}} {
		switch host, _, _ := net.SplitHostPort(listener[1]); {
		case listener[1] == "" || auth.IsLoopback(host):
		case s.Guard.UsersFile == "" && !s.AllowAnonymous:
			return "", fmt.Errorf("--%s %s is open to other machines, and nothing authenticates them; give --users (see 'lakeward user --help'), or --allow-anonymous if you trust the whole network", listener[0], listener[1])
		case s.Guard.UsersFile != "" && s.Guard.CertificateFile == "":
			return fmt.Sprintf("passwords and tokens can cross the network in the clear, since --%s %s has no TLS; give --tls-cert and --tls-key", listener[0], listener[1]), nil
		}
	}
	return "", nil
}
