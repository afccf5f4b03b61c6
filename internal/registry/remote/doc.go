// Package remote calls a schema registry that runs elsewhere: to find the schemas
// that records name, to register those that a door is sent, and to copy all of it
// into another.
//
// A fetched schema is durable in the WAL before it is used, and is never fetched
// again. Schemas are kept by origin, so those of one registry never stand in for
// another's. Every request is bounded in rate, time and size.
package remote
