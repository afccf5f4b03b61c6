package group

import "time"

// State is where a group stands.
type State string

// The states. A rebalance goes through Joining and then Syncing.
const (
	Empty   State = "empty"
	Joining State = "joining"
	Syncing State = "syncing"
	Stable  State = "stable"
)

// Identity is who a member says it is. Only a static member has an Instance.
type Identity struct {
	Member, Instance string
}

// Claim is a caller's place in a group. One from outside has a negative Generation and no Identity.
type Claim struct {
	Group string
	Identity
	Generation int32
}

// Protocol is a way to assign partitions, and what a member tells the leader for it.
type Protocol struct {
	Name     string `json:"name"`
	Metadata []byte `json:"metadata"`
}

// Profile is what a member says of itself when it joins.
type Profile struct {
	Client           string        `json:"client"`
	Host             string        `json:"host"`
	SessionTimeout   time.Duration `json:"session_ns"`
	RebalanceTimeout time.Duration `json:"rebalance_ns"`
	// Protocols are in the order of the member's preference.
	Protocols []Protocol `json:"protocols"`
	// Topics are those that it reads. They are nil if the door cannot tell.
	Topics []string `json:"topics"`
}

// Join asks for a place in a group's next generation.
type Join struct {
	Group string
	Identity
	ProtocolType string
	Profile
	// TakesID says that the client can be given its member id first, and join with it.
	TakesID bool
	// CanSkipAssignment says that it can be told to lead without assigning.
	CanSkipAssignment bool
}

// Member is a member as others see it. Its bytes are shared and never changed.
type Member struct {
	Identity
	Client, Host         string
	Metadata, Assignment []byte
}

// Joined answers a Join.
type Joined struct {
	Member, Leader         string
	Generation             int32
	ProtocolType, Protocol string
	// Members is for the leader alone.
	Members        []Member
	SkipAssignment bool
}

// Sync asks for a member's assignment. The leader's brings everyone's.
type Sync struct {
	Claim
	// ProtocolType and Protocol are checked unless they are empty.
	ProtocolType, Protocol string
	// Assignments are by member id.
	Assignments map[string][]byte
}

// Synced answers a Sync.
type Synced struct {
	ProtocolType, Protocol string
	Assignment             []byte
}

// Description is a group as an operator sees it.
type Description struct {
	ID                     string
	State                  State
	ProtocolType, Protocol string
	Members                []Member
}

// Partition is a topic's partition label.
type Partition struct {
	Topic string
	Index int32
}

// NoOffset stands for an offset that was never committed.
const NoOffset = -1

// Offset is where a group goes on reading a partition.
type Offset struct {
	Partition
	Offset   int64
	Metadata string
	// Err is the outcome of a call for this partition.
	Err error
}
