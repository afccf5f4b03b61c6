// Package avro decodes records by their writer's schema. A schema becomes shapes,
// which say how values are encoded and what they mean. A binding lays them over a
// table's columns, and from that come both the JSON text and the plan that fills
// columns directly. It knows nothing of framing, registries or rescuing.
package avro
