// Package cloudtest starts MinIO, fake-gcs-server and Azurite on loopback for
// tests, and a proxy that makes them misbehave. The variables that it gives keep
// every client from looking for credentials anywhere else.
package cloudtest
