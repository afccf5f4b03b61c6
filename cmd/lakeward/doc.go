// Lakeward takes records from Kafka producers and commits them to Delta tables.
//
// This package holds only flags and output, one file for each command. Results go to
// standard output, and all else to standard error; exit.go has the exit codes.
// Run "lakeward help" for the commands.
package main
