package config

// SchemaFiles returns the settings, default or of a pattern, that name a schema's file.
func (c *Config) SchemaFiles() (naming []Topic) {
	if c.Defaults.Schema != "" {
		naming = append(naming, c.Defaults)
	}
	for _, r := range c.rules {
		if r.topic.Schema != "" {
			naming = append(naming, r.topic)
		}
	}
	return naming
}
