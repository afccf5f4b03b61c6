// Package storetest holds the tests that every store.Store must pass.
package storetest
