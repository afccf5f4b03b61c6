package auth

import (
	"fmt"
	"path"
	"regexp"
	"slices"
)

// Right is something that a principal may do with a topic.
type Right uint8

// The rights. Admin includes the other two.
const (
	Read Right = 1 << iota
	Write
	Admin
)

func (r Right) String() string {
	switch r {
	case Read:
		return "read"
	case Write:
		return "write"
	}
	return "admin"
}

const (
	everyTopic      = "*"
	patternBytesMax = 512
)

// Grants is what a principal may do. Each right lists topic patterns.
type Grants struct {
	Read, Write, Admin []string
	// BytesPerSecond limits requests that bring records. Zero is no limit.
	BytesPerSecond int64
}

// lists returns the patterns that give a right.
func (g *Grants) lists(right Right) [2][]string {
	switch right {
	case Read:
		return [2][]string{g.Read, g.Admin}
	case Write:
		return [2][]string{g.Write, g.Admin}
	}
	return [2][]string{g.Admin}
}

func (g *Grants) allows(right Right, topic string) bool {
	for _, patterns := range g.lists(right) {
		for _, pattern := range patterns {
			// With every topic go the malformed names, so that they get their own error.
			if pattern == everyTopic {
				return true
			}
			if matched, _ := path.Match(pattern, topic); matched {
				return true
			}
		}
	}
	return false
}

func (g *Grants) allowsAny(right Right) bool {
	lists := g.lists(right)
	return len(lists[0])+len(lists[1]) > 0
}

func (g *Grants) allowsAll(right Right) bool {
	lists := g.lists(right)
	return slices.Contains(lists[0], everyTopic) || slices.Contains(lists[1], everyTopic)
}

// patternText leaves out what no topic name holds, so that a regular expression
// or a list is refused instead of never matching.
var patternText = regexp.MustCompile(`^([\w.*?-]|\[\^?[\w.-]+\])+$`)

// IsPattern reports whether text is a topic pattern, as rights and settings take them.
func IsPattern(text string) bool {
	_, err := path.Match(text, "")
	return err == nil && patternText.MatchString(text)
}

func checkPattern(pattern string) error {
	if len(pattern) > patternBytesMax || !IsPattern(pattern) {
		return fmt.Errorf("%.64q is not a topic pattern; use the characters of topic names, with *, ? and [a-z] as wildcards", pattern)
	}
	return nil
}
