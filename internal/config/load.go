package config

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	variablePrefix = "LAKEWARD_"
	fileFlag       = "config"
	fileVariable   = variablePrefix + "CONFIG"
)

// AddFlags declares --config and the flags of the named settings.
func AddFlags(flags *pflag.FlagSet, names ...string) {
	flags.SortFlags = false
	for _, s := range settings {
		switch {
		case !slices.Contains(names, s.name), s.usage == "": // Every user of a machine can see flags, so a secret has none.
		case s.boolean:
			flags.Bool(s.name, s.fallback == "true", s.usage)
		default:
			flags.String(s.name, s.fallback, s.usage)
		}
	}
	flags.String(fileFlag, "", "read settings from this YAML `FILE`")
}

// NodeSettings names the settings that a node uses.
func NodeSettings() []string {
	var names []string
	for _, s := range settings {
		if !strings.HasPrefix(s.name, "server") {
			names = append(names, s.name)
		}
	}
	return names
}

// given is a setting's text and where it came from, for errors.
type given struct{ text, origin string }

// These are generous, since they must match in a URL that does not parse.
var (
	userinfo = regexp.MustCompile(`^(\w+://)?.*:.*@`)
	query    = regexp.MustCompile(`^(\s*\w+:/[^?]*)\?[^@]*$`)
)

func (g given) refuse(cause error) error {
	return fmt.Errorf("%s %.200q: %w", g.origin, Redact(g.text), cause)
}

// Redact hides the parts of a text that could be the credentials of a URL.
func Redact(text string) string {
	text = query.ReplaceAllString(connectionSecret.ReplaceAllString(text, "${1}=xxxxx"), "${1}?xxxxx")
	return userinfo.ReplaceAllString(text, "${1}xxxxx@")
}

// Load reads the flags that AddFlags declared, the environment (in the form of
// os.Environ) and the file that either names. The warnings name variables that
// look like settings and are none.
func Load(flags *pflag.FlagSet, environ []string) (c *Config, warnings []string, err error) {
	variables := map[string]string{}
	for _, pair := range environ {
		// An empty variable is what templates leave of one that was not set.
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, variablePrefix) && value != "" {
			variables[name] = value
		}
	}
	warnings = unknownVariables(variables)

	f := &file{values: map[string]given{}}
	name := variables[fileVariable]
	if flags.Changed(fileFlag) {
		name = flags.Lookup(fileFlag).Value.String()
	}
	if name != "" {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, warnings, fmt.Errorf("configuration file: %w; check --%s and %s", err, fileFlag, fileVariable)
		}
		if f, err = parseFile(name, data); err != nil {
			return nil, warnings, err
		}
	}

	for _, s := range settings {
		if flags.Changed(s.name) {
			f.values[s.key()] = given{flags.Lookup(s.name).Value.String(), "--" + s.name}
		} else if text, ok := variables[s.variable()]; ok {
			f.values[s.key()] = given{text, s.variable()}
		}
	}
	c, err = f.resolve()
	return c, warnings, err
}

// FromArgs returns the configuration that these flags alone give, for nodes
// that must not depend on their surroundings.
func FromArgs(args ...string) (*Config, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddFlags(flags, NodeSettings()...)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	c, _, err := Load(flags, nil)
	return c, err
}

// resolve parses every value, and lays each pattern's over the defaults.
func (f *file) resolve() (*Config, error) {
	c := &Config{Defaults: Topic{intervalByLake: true}, source: *f}
	for _, s := range settings {
		g, ok := f.values[s.key()]
		if !ok {
			if s.fallback == "" {
				continue
			}
			g = given{s.fallback, "the default --" + s.name}
		}
		if err := s.apply(c, strings.TrimSpace(g.text)); err != nil {
			return nil, g.refuse(err)
		}
	}
	if c.Defaults.QuotaBytes == 0 {
		c.Defaults.QuotaBytes = c.DiskBytes / quotaShare
	}
	for _, p := range f.patterns {
		r := rule{pattern: p.match, topic: c.Defaults}
		for _, s := range settings {
			if g, ok := p.values[s.key()]; ok {
				if err := s.topic(&r.topic, strings.TrimSpace(g.text)); err != nil {
					return nil, g.refuse(err)
				}
			}
		}
		c.rules = append(c.rules, r)
	}
	c.Cluster.settle()
	if err := c.check(); err != nil {
		return nil, err
	}
	return c, nil
}

// serviceLink matches the NAME=value pairs that Kubernetes gives every pod for
// a Service whose name starts with "lakeward".
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?=)`)

// unknownVariables only warns, as an environment is shared with other programs
// and other versions of this one.
func unknownVariables(variables map[string]string) []string {
	known := []string{fileVariable}
	for _, s := range settings {
		known = append(known, s.variable())
	}
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !slices.Contains(known, name) && !serviceLink.MatchString(name+"="+variables[name]) {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; the nearest is %s", name, nearest(name, known)))
		}
	}
	return warnings
}
