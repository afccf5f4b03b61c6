// Package config turns flags, LAKEWARD_* variables and a YAML file into one
// checked Config, in that order of precedence. Every setting is declared once,
// in settings.go, so the three sources cannot drift apart. It knows the names
// and limits of settings, and nothing of the parts that use them.
package config
