// Package peers measures Lakeward beside Apache Kafka, Spark, DuckDB and the disk
// itself, with the same producer and rows and in the same minutes. It has only
// tests and a benchmark, which wants Linux, Java and a quiet machine:
//
//	go test -tags interop -run '^$' -bench Peers -benchtime 1x -timeout 2h ./integration/peers -publish
//
// A section (section_*) holds contests, in which the contenders (run_*) take turns.
// Each turn leaves a run in the results, from which the tables and plots of
// docs/performance.md are made (page_*). A wrong row count fails the benchmark; a
// missed target is only reported.
package peers
