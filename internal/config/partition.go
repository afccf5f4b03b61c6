package config

var partitionSettings []setting
