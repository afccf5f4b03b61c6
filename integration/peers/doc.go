// Package peers measures Lakeward beside DuckDB, on the same rows and in the
// same minutes. It has only a benchmark, which wants a quiet machine and 8 GB
// of temporary space:
//
//	go test -run '^$' -bench . -benchtime 1x -timeout 30m ./integration/peers
//
// Lakeward's CPU time covers everything from the socket to the Delta commit.
// DuckDB's, on one thread, covers only turning a JSON file into Parquet.
// A wrong row count fails the benchmark; a missed target is only reported.
package peers
