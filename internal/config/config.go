package config

import (
	"fmt"
	"log/slog"
	"path"
	"slices"
)

// Config is a node's settings, with every default filled in.
type Config struct {
	// Data is the absolute path of the data directory.
	Data string
	// Kafka and HTTP are the addresses to listen on.
	Kafka, HTTP string
	// GRPC is another, or empty if that door is off.
	GRPC string
	MQTT MQTT
	// Advertise is the address that Kafka clients are told to use, or empty.
	Advertise string
	// MemoryBytes is the budget of the whole process.
	MemoryBytes int64
	// DiskBytes bounds the backlog of all topics in the WAL.
	DiskBytes int64
	// AutoCreateTopics lets producers create topics by naming them.
	AutoCreateTopics bool
	LogLevel         slog.Level
	// LogJSON asks for logs as JSON Lines rather than text.
	LogJSON bool
	// Pprof serves Go's profiles on the HTTP port.
	Pprof bool
	// Server is the URL at which commands find a running node.
	Server string
	// Defaults holds for topics that match no pattern. Its Lake is the node's own.
	Defaults Topic
	Security Security
	Registry Registry
	Catalogs Catalogs
	Cluster  Cluster

	rules []rule
	// source is what the settings were parsed from, so that a reload can name what changed.
	source file
}

// rule holds the settings of the topics that match a pattern.
type rule struct {
	pattern string
	topic   Topic
}

// Topic returns the settings of the first pattern that matches the name, or the
// defaults. It is safe for concurrent use.
func (c *Config) Topic(name string) Topic {
	for _, r := range c.rules {
		// Patterns were checked when they were loaded.
		if matched, _ := path.Match(r.pattern, name); matched {
			return r.topic
		}
	}
	return c.Defaults
}

// Lakes returns every lake that a topic can go to, the node's own first.
func (c *Config) Lakes() []string {
	lakes := []string{c.Defaults.Lake}
	for _, r := range c.rules {
		if !slices.Contains(lakes, r.topic.Lake) {
			lakes = append(lakes, r.topic.Lake)
		}
	}
	return lakes
}

// check holds the rules that span settings.
func (c *Config) check() error {
	if slices.Contains(c.Lakes(), c.Data) {
		return fmt.Errorf("%s is both the data directory and a lake; give each a directory of its own", c.Data)
	}
	return c.checkSecurity()
}
