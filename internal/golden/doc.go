// Package golden is for tests only. It finds the tables that Spark wrote for
// delta-io/delta's own tests, which are no part of this repository, and knows
// what each of them holds.
package golden
