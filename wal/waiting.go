package wal

// TimeMicrosAt returns when the durable entry that stands at an offset was appended, or its
// hold released. It reads no bulk file. It is 0 if the offset is trimmed or cannot be read.
func (l *Log) TimeMicrosAt(topic string, offset int64) (timeMicros int64) {
	if l.enter() != nil {
		return 0
	}
	defer l.users.Done()
	if extent := l.Extent(topic); offset >= extent.Start && offset < extent.End {
		// Whoever reads the entry itself reports any damage.
		_ = l.read(topic, offset, offset+1, extent.End, nil, func(e *stored) bool {
			timeMicros = e.TimeMicros
			return false
		})
	}
	return timeMicros
}

// HeldBytes returns the size of a topic's open holds. It takes the sequencer only if there are any.
func (l *Log) HeldBytes(topic string) int64 {
	if bounds := l.Bounds(topic); bounds.Stable == bounds.End {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.topics[topic]; t != nil {
		return t.heldBytes
	}
	return 0
}
