// Package spark runs Apache Spark with Delta Lake for tests, as an outside reader
// and writer. Spark is slow to start, so a test binary shares one.
package spark
