// Package rules says which column a key fills, given a topic's columns setting and
// the aliases of fields. The decoder and inference both ask it, so they agree.
package rules
