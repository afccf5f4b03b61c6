// Package credentials presents this process to other servers: a Lakeward server, a
// schema registry or a catalog. Secrets are read from their files for each use, so
// that they can be rotated, and no error holds one. It knows no server's API.
package credentials
