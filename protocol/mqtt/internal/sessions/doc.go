// Package sessions keeps what MQTT remembers of a client between connections:
// that it has been here, which of its QoS 2 messages are stored and not yet
// released, and a will that waits for its delay. All but the will is kept in the
// WAL. It knows nothing of packets or tables.
package sessions
