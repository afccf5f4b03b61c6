package definitions

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/config"
)

const (
	// nameLengthMax leaves room in a file name for the rejected table's suffix.
	nameLengthMax = 240
	// PartitionsMax bounds a topic's partition labels.
	PartitionsMax = 1024
)

// The reasons why a topic is not created or changed. Returned errors wrap one of them.
var (
	ErrName    = errors.New("the name is not allowed")
	ErrTooMany = errors.New("too many topics")
	// ErrUnavailable is worth a retry. The change may have been made.
	ErrUnavailable = errors.New("its definition cannot be stored yet")
	// These are for a topic whose table must come from an outside catalog. ErrSearching comes with ErrUnavailable.
	ErrUnlisted  = errors.New("the catalog has no such table")
	ErrSearching = errors.New("the catalog has not answered yet")
	ErrUnfit     = errors.New("its table in the catalog cannot be written")
)

// Topic is a topic's definition. The zero value is a name that was never used.
type Topic struct {
	Name       string    `json:"name"`
	ID         uuid.UUID `json:"id"`
	Partitions int32     `json:"partitions"`
	// Configs holds what clients have set. It is shared, and never changed in place.
	Configs map[string]string `json:"configs,omitempty"`
	// Location is where a look-up found the topic's table. Without one, that is in its lake.
	Location string `json:"location,omitempty"`
	// Deleted topics are kept, so that no older copy brings them back and their
	// last records are read with their configs.
	Deleted bool `json:"deleted,omitempty"`
	// Deletions counts how often the name has been deleted.
	Deletions uint64 `json:"deletions,omitempty"`
	// Revision counts the changes to the name, through deletion and re-creation.
	Revision uint64 `json:"revision,omitempty"`
	// Orders are for the table, so they outlast a deletion. Only a cluster has any.
	Orders Orders `json:"orders,omitzero"`
}

// Orders are what operators have asked of a table, on all nodes.
type Orders struct {
	Paused bool `json:"paused,omitempty"`
	// Accepted counts how often it was resumed while parked.
	Accepted int64 `json:"accepted,omitempty"`
}

// Exists reports whether clients see the topic.
func (t Topic) Exists() bool { return t.ID != uuid.Nil && !t.Deleted }

func (t Topic) equal(other Topic) bool {
	return t.Name == other.Name && t.ID == other.ID && t.Partitions == other.Partitions && t.Location == other.Location &&
		t.Deleted == other.Deleted && t.Deletions == other.Deletions && t.Revision == other.Revision && t.Orders == other.Orders && maps.Equal(t.Configs, other.Configs)
}

// merge returns what the lake holds once it has read later after t. The higher
// revision wins. Equal ones differ only if they were made in different lakes;
// then the first stands, but no partition or deletion is taken back.
func (t Topic) merge(later Topic) Topic {
	switch {
	case t.Name == "":
		return later
	case t.Name != later.Name:
		return t
	case t.Revision < later.Revision:
		t, later = later, t
	case t.Revision == later.Revision:
		t.Deleted, t.Deletions = t.Deleted || later.Deleted, max(t.Deletions, later.Deletions)
	}
	if t.ID == later.ID || t.Revision == later.Revision {
		t.Partitions = max(t.Partitions, later.Partitions)
	}
	return t
}

// CheckName fails unless name is a legal Kafka topic and a safe folder name.
func CheckName(name string) error {
	var rule string
	switch {
	case name == "" || len(name) > nameLengthMax:
		rule = fmt.Sprintf("use 1 to %d characters", nameLengthMax)
	case strings.ContainsFunc(name, illegal):
		rule = "use only ASCII letters, digits, '.', '_' and '-'"
	case name == "." || name == ".." || fold(name) == reservedFolder:
		rule = "it is reserved in the lake; choose another"
	default:
		return nil
	}
	return fmt.Errorf("topic %.250q: %w: %s", name, ErrName, rule)
}

func illegal(r rune) bool {
	legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
	return !legal
}

// fold maps names that some file systems confuse to the same key.
func fold(name string) string { return strings.ToLower(name) }

func (t Topic) check() error {
	if t.ID == uuid.Nil || t.Partitions < 1 || t.Partitions > PartitionsMax {
		return fmt.Errorf("topic %.250q has id %s and %d partitions", t.Name, t.ID, t.Partitions)
	}
	if t.Location != "" {
		if _, err := config.ParseLake(t.Location); err != nil {
			return fmt.Errorf("the location of topic %.250q: %w", t.Name, err)
		}
	}
	return CheckName(t.Name)
}

// settings lays the definition over the operator's settings. They are of use even with an error.
func (t Topic) settings(operator config.Topic) (config.Topic, error) {
	if t.Location != "" {
		// The table's store decides what a commit costs, but rejected records stay in the lake.
		operator.CommitInterval = operator.At(t.Location).CommitInterval
	}
	operator.Catalog.Location, operator.Catalog.Deleted = t.Location, t.Deleted
	return operator.With(t.Configs)
}

// plain says that the operator's settings are all of the topic's.
func (t Topic) plain() bool { return len(t.Configs) == 0 && t.Location == "" && !t.Deleted }
