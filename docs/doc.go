// Package docs has no code. Its tests check that the manual's links lead
// somewhere, and that its index has every page. The examples on the pages are
// run by the tests in integration.
package docs
