// Package toolcache installs the outside programs that tests use, once, under
// the checkout's .cache folder.
package toolcache
