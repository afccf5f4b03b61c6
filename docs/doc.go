// Package docs has no code. Its tests check that the manual's links lead
// somewhere, that its index has every page, and that what it says of the code is
// there. The examples on the pages are run by the tests in integration.
package docs
