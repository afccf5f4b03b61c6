package config

// Upkeep says how a topic's tables are looked after.
type Upkeep struct{}

var upkeepSettings []setting
