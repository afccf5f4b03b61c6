package groups

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"lakeward/internal/group"
	"lakeward/wal"
)

const keyPrefix = "b/group/"

// A group's keys are its id, one of these, and what tells one of the kind from another.
const (
	headerKind = 'g'
	memberKind = 'm'
	offsetKind = 'o'
	stagedKind = 't'
)

const offsetValueBytes = 16 + 8 + 8 + 8

var errShort = errors.New("it is cut short")

// header is what is stored of a group beside its members and offsets.
type header struct {
	Owner        string      `json:"owner,omitempty"`
	State        group.State `json:"state"`
	Generation   int32       `json:"generation"`
	ProtocolType string      `json:"protocol_type,omitempty"`
	Protocol     string      `json:"protocol,omitempty"`
	Leader       string      `json:"leader,omitempty"`
	// ActiveMillis is when it last changed. In memory, a commit moves it too.
	ActiveMillis int64 `json:"active_ms"`
}

// change sets a key of the WAL's state, or with a nil value removes it.
type change struct{ key, value []byte }

func (c *Coordinator) set(key, value []byte) { c.changes = append(c.changes, change{key, value}) }
func (c *Coordinator) erase(key []byte)      { c.set(key, nil) }

func (c *Coordinator) write(tx *wal.Tx) {
	for _, ch := range c.changes {
		if ch.value == nil {
			tx.Delete(ch.key)
		} else {
			tx.Set(ch.key, ch.value)
		}
	}
}

func key(g *state, kind byte) []byte {
	k := append(make([]byte, 0, len(g.id)+64), keyPrefix...)
	return append(append(binary.BigEndian.AppendUint16(k, uint16(len(g.id))), g.id...), kind)
}

func memberKey(g *state, m *member) []byte { return append(key(g, memberKind), m.id...) }

func offsetKey(g *state, p group.Partition) []byte { return appendPartition(key(g, offsetKind), p) }

func stagedKey(g *state, producerID int64, p group.Partition) []byte {
	return appendPartition(binary.BigEndian.AppendUint64(key(g, stagedKind), uint64(producerID)), p)
}

func appendPartition(dst []byte, p group.Partition) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(p.Index)), p.Topic...)
}

func (c *Coordinator) saveHeader(g *state) {
	g.ActiveMillis = c.options.Now().UnixMilli()
	value, _ := json.Marshal(&g.header) // strings and integers always marshal
	c.set(key(g, headerKind), value)
}

func (c *Coordinator) saveMember(g *state, m *member) {
	value, _ := json.Marshal(m) // and so do bytes
	c.set(memberKey(g, m), value)
}

func (o offset) encode() []byte {
	value := append(make([]byte, 0, offsetValueBytes+len(o.metadata)), o.topic[:]...)
	for _, field := range []uint64{o.serial, uint64(o.timeMillis), uint64(o.offset)} {
		value = binary.BigEndian.AppendUint64(value, field)
	}
	return append(value, o.metadata...)
}

// load takes one key of the state. A group's header comes before its other keys.
func (c *Coordinator) load(key, value []byte) error {
	if err := c.decode(key[len(keyPrefix):], value); err != nil {
		return fmt.Errorf("the consumer group's record %q in the WAL is damaged: %w; restore the data directory from a backup", key, err)
	}
	return nil
}

func (c *Coordinator) decode(key, value []byte) error {
	if len(key) < 2 || len(key) < 2+int(binary.BigEndian.Uint16(key))+1 {
		return errShort
	}
	end := 2 + int(binary.BigEndian.Uint16(key))
	id, kind, rest := string(key[2:end]), key[end], key[end+1:]
	g := c.groups[id]
	if g == nil {
		g = c.add(id)
	}
	switch kind {
	case headerKind:
		return json.Unmarshal(value, &g.header)
	case memberKind:
		m := &member{id: string(rest)}
		if err := json.Unmarshal(value, m); err != nil {
			return err
		}
		m.expires = time.Now().Add(m.SessionTimeout)
		c.enter(g, m)
		return nil
	case offsetKind:
		return c.decodeOffset(rest, value, func(p group.Partition, o offset) { c.putOffset(g, p, o) })
	case stagedKind:
		if len(rest) < 8 {
			return errShort
		}
		return c.decodeOffset(rest[8:], value, func(p group.Partition, o offset) { c.putStaged(g, int64(binary.BigEndian.Uint64(rest)), p, o) })
	}
	return fmt.Errorf("its kind, %q, is unknown", kind)
}

func (c *Coordinator) decodeOffset(key, value []byte, put func(group.Partition, offset)) error {
	if len(key) < 4 || len(value) < offsetValueBytes {
		return errShort
	}
	o := offset{
		topic: uuid.UUID(value), serial: binary.BigEndian.Uint64(value[16:]), timeMillis: int64(binary.BigEndian.Uint64(value[24:])),
		offset: int64(binary.BigEndian.Uint64(value[32:])), metadata: string(value[offsetValueBytes:]),
	}
	c.serial = max(c.serial, o.serial)
	put(group.Partition{Topic: string(key[4:]), Index: int32(binary.BigEndian.Uint32(key))}, o)
	return nil
}
