// Package partition knows which partition a row belongs to, how the log and the
// folders name that, and which columns a new partitioned table has. It does no I/O
// but to read a file that it is handed, and knows nothing of commits.
package partition
