// Package serializer turns JSON into the bytes that Confluent's serializers write
// for a schema. It refuses what it could only store changed or in part.
//
// It does no I/O, and knows nothing of subjects or of HTTP.
package serializer
