// Package etcd is a coordination.Client on etcd's own client, for etcd 3.4 and later.
// It connects when it is first used, and again whenever it must. No error that it
// returns holds a password or a token, and it logs nothing.
package etcd
