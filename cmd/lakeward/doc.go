// Lakeward takes records from Kafka producers and commits them to Delta tables.
//
// This package holds only flags and output, one file for each command.
// Run "lakeward help" for the commands.
package main
