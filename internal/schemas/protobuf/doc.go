// Package protobuf parses Protobuf schemas, as .proto text, a base64
// FileDescriptorProto or one message's descriptor, gives them back in the first two
// forms, and judges their compatibility as Confluent's registry does.
// It reads no record and no file.
package protobuf
