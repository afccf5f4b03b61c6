package groups

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"lakeward/internal/group"
)

const (
	// nameBytesMax bounds a group's id, an instance id, and a protocol's type and name.
	nameBytesMax     = 512
	clientBytesMax   = 255
	groupsMax        = 10_000
	membersMax       = 2_000
	protocolsMax     = 16
	metadataBytesMax = 4 << 10

	sessionTimeoutFloor = time.Second
	sessionTimeoutMax   = time.Hour
	rebalanceTimeoutMax = 24 * time.Hour

	// gatherTime lets members that start together share the first generation.
	gatherTime = 100 * time.Millisecond

	// A group without members expires after offsetsExpiry, or if it has no offsets after bareExpiry.
	offsetsExpiry = 7 * 24 * time.Hour
	bareExpiry    = 10 * time.Minute
	sweepInterval = time.Minute
)

// What each thing is charged beside its names and bytes.
const (
	groupBytes      = 2560
	memberBytes     = 640
	invitationBytes = 128 + clientBytesMax
	protocolBytes   = 64
	topicBytes      = 24
	offsetBytes     = 224
	stagingBytes    = 1024
)

func validName(name string) bool {
	return name != "" && len(name) <= nameBytesMax && utf8.ValidString(name)
}

func checkID(id string) error {
	if !validName(id) {
		return fmt.Errorf("%w: it has %d bytes; use 1 to %d of UTF-8", group.ErrID, len(id), nameBytesMax)
	}
	return nil
}

func checkJoin(j *group.Join) error {
	switch {
	case j.SessionTimeout < sessionTimeoutFloor || j.SessionTimeout > sessionTimeoutMax:
		return fmt.Errorf("%w: it is %v; set session.timeout.ms from %d to %d", group.ErrSessionTimeout, j.SessionTimeout, sessionTimeoutFloor.Milliseconds(), sessionTimeoutMax.Milliseconds())
	case j.Instance != "" && !validName(j.Instance):
		return fmt.Errorf("%w: group.instance.id has %d bytes; use up to %d of UTF-8", group.ErrInvalid, len(j.Instance), nameBytesMax)
	case len(j.Protocols) == 0 || len(j.Protocols) > protocolsMax:
		return fmt.Errorf("%w: it names %d; give it 1 to %d assignors", group.ErrProtocol, len(j.Protocols), protocolsMax)
	}
	valid := validName(j.ProtocolType)
	for _, p := range j.Protocols {
		valid = valid && validName(p.Name)
	}
	if !valid {
		return fmt.Errorf("%w: their type and names must have 1 to %d bytes of UTF-8", group.ErrProtocol, nameBytesMax)
	}
	return nil
}

// room says whether the groups may grow by so much.
func (c *Coordinator) room(growthBytes int64) error {
	if growthBytes > 0 && c.usedBytes+growthBytes > c.options.BytesMax {
		return c.full()
	}
	return nil
}

// roomForGroup keeps the last quarter of the memory for the groups that exist.
func (c *Coordinator) roomForGroup() error {
	if len(c.groups) >= groupsMax {
		return fmt.Errorf("%w: the limit is %d groups; delete some", group.ErrFull, groupsMax)
	}
	return c.room(groupBytes + c.options.BytesMax/4)
}

func (c *Coordinator) full() error {
	return fmt.Errorf("%w: groups have %s of memory; delete some, or raise --memory", group.ErrFull, humanize.IBytes(uint64(c.options.BytesMax)))
}
