package config

// Catalogs says where the catalogs are.
type Catalogs struct{}

// TopicCatalog says what a topic has to do with them.
type TopicCatalog struct{}

var catalogSettings []setting
