// Package waltest lets a test decide when a log's appends are durable.
package waltest
