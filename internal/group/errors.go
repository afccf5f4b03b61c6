package group

import "errors"

// The steps of a group's ordinary life that reach a member as an error.
var (
	ErrMemberIDRequired = errors.New("join again with the member id of this answer")
	ErrRebalancing      = errors.New("it is rebalancing; join again")
	ErrUnknownMember    = errors.New("it has no such member; join again")
	ErrGeneration       = errors.New("it is in another generation; join again")
	ErrUnstable         = errors.New("an open transaction has an offset for the partition; ask again")
	ErrUnavailable      = errors.New("the server is stopping, or the WAL has not confirmed the write; ask again")
)

// The reasons why a call is refused. Returned errors wrap one of them.
var (
	ErrID               = errors.New("the group id is not allowed")
	ErrForbidden        = errors.New("the principal may not use it")
	ErrInvalid          = errors.New("the request is not allowed")
	ErrSessionTimeout   = errors.New("the session time-out is not allowed")
	ErrProtocol         = errors.New("the member's protocols do not fit the group's")
	ErrFenced           = errors.New("a newer member has the instance id")
	ErrFull             = errors.New("there is no room")
	ErrMetadata         = errors.New("the offset's metadata is too large")
	ErrUnknownPartition = errors.New("no such partition")
	ErrNotFound         = errors.New("there is no such group")
	ErrInUse            = errors.New("it has members, or offsets in an open transaction")
	ErrSubscribed       = errors.New("a member of the group reads the topic")
)
