package config

// Registry says where schemas come from.
type Registry struct{}

var registrySettings []setting
