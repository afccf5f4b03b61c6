// Package protobuf decodes Protobuf records by descriptors that arrive at run time.
//
// The json files are the complete reader: they know every rule of the wire format
// and find every fault. The fill files take the usual record straight into columns,
// by a plan made for one message and one table, and give up on any other. Neither
// builds message objects. The package knows no registry and no rule of fitting.
package protobuf
