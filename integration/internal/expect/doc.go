// Package expect has what the tests of real processes share: bounded waits, and
// ending a test at an error. It knows nothing of the program under test.
package expect
