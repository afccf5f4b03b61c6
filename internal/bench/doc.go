// Package bench measures a Lakeward server from the outside. It starts one as a
// child process, sends it seeded rows through real Kafka connections, watches
// the Delta log for their commits and checks that the table has them all.
//
// It knows the server only as a user does: by its command line, its ports and
// its tables.
package bench
