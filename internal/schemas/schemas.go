package schemas

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
)

// Kind is a schema's language, as Confluent's API spells it.
type Kind string

// The kinds.
const (
	Avro     Kind = "AVRO"
	Protobuf Kind = "PROTOBUF"
	JSON     Kind = "JSON"
)

// Source is a schema as it was registered, with all that it refers to. It is
// shared and never changed.
type Source struct {
	Kind Kind
	Text string
	// References are by the name that Text uses: an import path, a full name or a URL.
	References map[string]*Source
}

// Ref is how a record names its schema: by GUID if that is set, and otherwise by ID.
type Ref struct {
	ID   int32
	GUID uuid.UUID
}

func (r Ref) String() string {
	if r.GUID != uuid.Nil {
		return "schema " + r.GUID.String()
	}
	return fmt.Sprintf("schema id %d", r.ID)
}

// ErrUnreachable marks a look-up that is worth waiting for.
var ErrUnreachable = errors.New("the schema registry cannot be reached")

// Resolver is a registry as the table path sees it. It is safe for concurrent use.
type Resolver interface {
	// Known returns a schema that needs no I/O to find, or nil.
	Known(Ref) *Source
	// Resolve returns, for each, the schema or why there is none, after a fresh look.
	// Records wait if the error matches ErrUnreachable, and are otherwise rejected with it.
	Resolve(context.Context, []Ref) ([]*Source, []error)
}
