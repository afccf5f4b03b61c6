// Package groups coordinates consumer groups: it keeps their members and
// generations, passes the leader's assignments along, and stores their offsets.
//
// All of a group is in the WAL's state, so a restart changes nothing for members
// that come back in time, and brings back none that had gone. No answer but a
// heartbeat's rests on what a crash could undo. The package knows nothing of the
// wire, and never looks inside a member's metadata or assignment.
package groups
