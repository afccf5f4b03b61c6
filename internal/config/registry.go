package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"
)

// Registry says where schemas come from.
type Registry struct {
	// URL is that of an existing registry, or empty for the built-in one.
	URL string
	// Name stands for that registry's ids, if its URL should not.
	Name        string
	Credentials Credentials
	// Wait is how long records wait for an unreachable registry, or 0 for the default.
	Wait time.Duration
}

// RegistryFlags are the settings of a command that calls an existing registry.
var RegistryFlags = []string{"registry-url", "registry-user", "registry-password-file", "registry-token-file", "registry-ca", "registry-cert", "registry-key"}

var registrySettings = []setting{
	{
		name: "registry-url", usage: "the `URL` of an existing schema registry; a server then turns its own off",
		node: func(c *Config, v string) (err error) { c.Registry.URL, err = parseRegistryURL(v); return err },
	},
	registryText("registry-name", "keep that registry's schemas under this `NAME` (default: its URL)", func(r *Registry) *string { return &r.Name }),
	{
		name: "registry-wait", usage: "the `DURATION` for which records wait for an unreachable registry (default: 5m)",
		node: func(c *Config, v string) (err error) { c.Registry.Wait, err = parseDuration(v); return err },
	},
	registryText("registry-user", "log in to the registry with this `NAME`, and LAKEWARD_REGISTRY_PASSWORD or --registry-password-file", func(r *Registry) *string { return &r.Credentials.User }),
	registryText("registry-password", "", func(r *Registry) *string { return &r.Credentials.Password }),
	registryFile("registry-password-file", "read the password of --registry-user from this `FILE`", func(c *Credentials) *string { return &c.PasswordFile }),
	registryText("registry-token", "", func(r *Registry) *string { return &r.Credentials.Token }),
	registryFile("registry-token-file", "log in to the registry with the token in this `FILE`; LAKEWARD_REGISTRY_TOKEN can hold one instead", func(c *Credentials) *string { return &c.TokenFile }),
	registryFile("registry-ca", "for the registry, trust the authorities in this PEM `FILE` instead of the system's", func(c *Credentials) *string { return &c.CAFile }),
	registryFile("registry-cert", "log in to the registry with the client certificate in this PEM `FILE`", func(c *Credentials) *string { return &c.CertificateFile }),
	registryFile("registry-key", "the PEM `FILE` with the key of --registry-cert", func(c *Credentials) *string { return &c.KeyFile }),
}

// registryText never fails, so its value is never quoted in an error.
func registryText(name, usage string, field func(*Registry) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		*field(&c.Registry) = v
		return nil
	}}
}

func registryFile(name, usage string, field func(*Credentials) *string) setting {
	return setting{name: name, usage: usage, node: func(c *Config, v string) error {
		path := func(*Security) *string { return field(&c.Registry.Credentials) }
		return securityFile(name, usage, path).node(c, v)
	}}
}

// parseRegistryURL gives one registry one spelling, as that is also its default name.
// It wants the scheme, since a guess could send credentials in the clear.
func parseRegistryURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return "", errors.New("it holds credentials; give those with --registry-user, and LAKEWARD_REGISTRY_PASSWORD or --registry-password-file")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(text, ",?#"):
		return "", errors.New("not one HTTP URL; write it like https://registry.example.com:8081")
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimRight(u.String(), "/"), nil
}

// Origin names the set of ids that records use. It is empty for the built-in registry.
func (r Registry) Origin() string {
	if r.URL == "" {
		return ""
	}
	return cmp.Or(strings.TrimRight(r.Name, "/"), r.URL)
}

// Check holds the rules that span the settings. Only what calls a registry asks,
// so that other commands can share a server's file without its secrets.
func (r Registry) Check() error {
	own := r.Credentials
	hasPassword, hasToken := own.Password != "" || own.PasswordFile != "", own.Token != "" || own.TokenFile != ""
	switch {
	case r.URL == "" && (own != Credentials{} || r.Name != ""):
		return errors.New("credentials or a name for a registry are set, but not its URL; give --registry-url, or remove them to use the built-in one")
	case (own.User != "") != hasPassword:
		return errors.New("a user name and a password go together; give --registry-user, and LAKEWARD_REGISTRY_PASSWORD or --registry-password-file")
	case hasPassword && hasToken:
		return errors.New("both a password and a token are set for the registry; keep one")
	case strings.Contains(own.User, ":"):
		return errors.New("--registry-user has a colon; give only the name there, and the password in LAKEWARD_REGISTRY_PASSWORD")
	case (own.CertificateFile == "") != (own.KeyFile == ""):
		return errors.New("--registry-cert and --registry-key go together; give both")
	case (own.CAFile != "" || own.CertificateFile != "") && !strings.HasPrefix(r.URL, "https://"):
		return errors.New("--registry-ca and --registry-cert need TLS; start --registry-url with https://")
	}
	return nil
}
