package tail

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
)

// Position is a point between two of a topic's offsets. As text it is an event's id.
type Position struct {
	// Log and Topic are what Origin gives for the data directory and for the topic's id.
	Log, Topic string
	// Next is the first offset that the client has not had.
	Next int64
	// IngestedMicros, unless 0, is the time of the record just before Next. A data
	// directory that was restored from a backup has given that offset to another.
	IngestedMicros int64
}

// Origin shortens an id to its part in a Position.
func Origin(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:4])
}

// Append appends the position as text.
func (p Position) Append(dst []byte) []byte {
	dst = append(append(append(dst, p.Log...), p.Topic...), '-')
	dst = append(strconv.AppendInt(dst, p.Next, 10), '-')
	return strconv.AppendInt(dst, p.IngestedMicros, 36)
}

var positionText = regexp.MustCompile(`^([0-9a-f]{8})([0-9a-f]{8})-([0-9]{1,18})-(-?[0-9a-z]{1,12})$`)

// ParsePosition reads an event's id.
func ParsePosition(id string) (Position, error) {
	parts := positionText.FindStringSubmatch(id)
	if parts == nil {
		return Position{}, fmt.Errorf("%.64q is not the id of a tail's event; send one as it came", id)
	}
	// The pattern admits no number that is too large.
	next, _ := strconv.ParseInt(parts[3], 10, 64)
	micros, _ := strconv.ParseInt(parts[4], 36, 64)
	return Position{parts[1], parts[2], next, micros}, nil
}
