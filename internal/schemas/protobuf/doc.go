// Package protobuf parses Protobuf schemas, as .proto text or as a base64
// FileDescriptorProto, gives them back in either form, and judges their
// compatibility as Confluent's registry does. It reads no record and no file.
package protobuf
