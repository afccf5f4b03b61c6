package sessions

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/broker"
)

// The state in the WAL, in big-endian numbers. Neither name can hold a zero byte.
//
//	user 00 client 00       | expiry in seconds 4 | when it left, in Unix milliseconds, or 0 if it had not 8 |
//	user 00 client 00 id 2  | digest 4 |
const (
	sessionValueBytes = 4 + 8
	idBytes           = 2
	digestBytes       = 4
)

var order = binary.BigEndian

func keyOf(user, client string) string { return user + "\x00" + client + "\x00" }

func sessionChange(s *Session, leftMillis int64) broker.SessionChange {
	return broker.SessionChange{Key: s.key, Value: order.AppendUint64(order.AppendUint32(nil, s.ExpirySeconds), uint64(leftMillis))}
}

func messageChange(key string, id uint16, m mark) broker.SessionChange {
	change := broker.SessionChange{Key: key + string([]byte{byte(id >> 8), byte(id)})}
	if m.set {
		change.Value = order.AppendUint32(nil, m.digest)
	}
	return change
}

// load takes a client that was connected at a crash to have left just now.
func (t *Table) load() error {
	now := t.options.Now()
	var s *Session // Its messages follow it.
	var orphans []broker.SessionChange
	err := t.broker.SessionState(func(key string, value []byte) error {
		switch {
		case len(value) == digestBytes && s != nil && len(key) == len(s.key)+idBytes && strings.HasPrefix(key, s.key):
			s.put(order.Uint16([]byte(key[len(s.key):])), mark{order.Uint32(value), true})
		case len(value) == digestBytes:
			// A salvage has lost its session. A later one of that name must not take it for its own.
			orphans = append(orphans, broker.SessionChange{Key: key})
		case len(value) == sessionValueBytes && strings.Count(key, "\x00") == 2 && strings.HasSuffix(key, "\x00"):
			s = &Session{table: t, key: key, ExpirySeconds: order.Uint32(value), durable: true, left: now}
			if leftMillis := int64(order.Uint64(value[4:])); leftMillis != 0 {
				s.left = time.UnixMilli(leftMillis)
			}
			t.sessions[key] = s
		default:
			return fmt.Errorf("the WAL's MQTT session %q is malformed; run 'lakeward check'", key)
		}
		return nil
	})
	if len(orphans) > 0 {
		t.broker.ChangeSessions(orphans)
	}
	for _, s := range slices.SortedFunc(maps.Values(t.sessions), func(a, b *Session) int { return a.left.Compare(b.left) }) {
		t.park(s)
	}
	return err
}
