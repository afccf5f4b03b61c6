// Package bench measures a Kafka server from the outside. It makes seeded rows
// in each format, sends them over real Kafka connections to any address, and
// watches a Delta log for their commits. For Lakeward it also starts the server
// as a child process and checks that the table has every row.
//
// It knows a server only as a user does: by its command line, its ports and its
// tables. It shares the machine with what it measures, so all that can be done
// before the clock starts is.
package bench
