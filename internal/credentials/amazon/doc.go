// Package amazon finds AWS's settings and credentials as its SDK does, for a process
// that runs for longer than any credentials last. It knows no service's API.
package amazon
