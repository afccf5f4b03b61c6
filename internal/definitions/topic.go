package definitions

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

const (
	// nameLengthMax leaves room in a file name for the rejected table's suffix.
	nameLengthMax = 240
	// PartitionsMax bounds a topic's partition labels.
	PartitionsMax = 1024
)

// The reasons why a topic is not created. Returned errors wrap one of them.
var (
	ErrName    = errors.New("the name is not allowed")
	ErrTooMany = errors.New("too many topics")
	// ErrUnavailable is worth a retry.
	ErrUnavailable = errors.New("it cannot be created yet")
)

// Topic is a topic's definition.
type Topic struct {
	Name       string    `json:"name"`
	ID         uuid.UUID `json:"id"`
	Partitions int32     `json:"partitions"`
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
	return CheckName(t.Name)
}
