package config

// Security is how clients are authenticated, and how commands authenticate.
type Security struct{}

var securitySettings []setting

// ServerFlags are the settings of a command that calls a running server.
var ServerFlags = []string{"server"}

func (c *Config) checkSecurity() error { return nil }
