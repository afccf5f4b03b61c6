// Package shapes has the messages of the benchmark, and the code that protoc-gen-go
// generates for them. Only tests import it. `go generate` writes that code anew.
package shapes

//go:generate go run generate.go
