// Package coordinationtest is the one test that every coordination.Client passes.
package coordinationtest
