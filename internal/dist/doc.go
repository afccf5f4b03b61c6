// Dist is the program behind `make dist`. It builds a release's archives and their
// checksums. They depend only on the source, the version and the Go release, and
// not on the machine, the checkout's path or the time.
package main
