package packet

// Disconnect is a client's DISCONNECT.
type Disconnect struct {
	Code Code
	// SessionExpirySeconds is -1 if the CONNECT's stays in force.
	SessionExpirySeconds int64
}

// ParseDisconnect decodes a DISCONNECT.
func ParseDisconnect(version Version, body []byte) (Disconnect, error) {
	d := decoder{kind: DISCONNECT, data: body}
	expiry := int64(-1)
	code := d.reason(version, inDisconnect, func(p Property) {
		if p.ID == sessionExpiry {
			expiry = int64(p.number)
		}
	})
	return Disconnect{code, expiry}, d.end()
}

// ParseFilters returns the packet id of a SUBSCRIBE or an UNSUBSCRIBE, and its number of filters.
func ParseFilters(version Version, kind Type, body []byte) (id uint16, filters int, err error) {
	d := decoder{kind: kind, data: body}
	id = d.id()
	allowed := uint64(1 << UserProperty)
	if kind == SUBSCRIBE {
		allowed = inSubscribe
	}
	for d.properties(version, allowed, ignore); len(d.data) > 0; filters++ {
		if d.text(); kind == SUBSCRIBE {
			d.take(1)
		}
	}
	if filters == 0 {
		d.fail(ProtocolError, "has no filter")
	}
	return id, filters, d.err
}
