package registry

import (
	"fmt"
	"slices"
	"strings"
)

const (
	levelDefault = "BACKWARD"
	levelNone    = "NONE"
	// checkedBytesMax bounds the text of the versions that one check reads.
	checkedBytesMax = 32 << 20
	reasonsMax      = 50
)

var levels = []string{levelNone, "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE"}

// incompatibilities holds a parsed candidate to the subject's level, and gives the
// reasons of the newest version that it fails with.
func (c *call) incompatibilities(n *candidate, versions []version) (reasons []string, _ error) {
	level := c.state.inForce(c.subject).Level
	if level == levelNone || len(versions) == 0 {
		return nil, nil
	}
	direction, transitive := strings.CutSuffix(level, "_TRANSITIVE")
	if !transitive {
		versions = versions[len(versions)-1:]
	}
	checkedBytes := 0
	for _, v := range versions {
		size, _ := Measure(c.state.byID(v.ID).source)
		if checkedBytes += size; checkedBytes > checkedBytesMax {
			return nil, refuse(codeNotPermitted, "the versions of subject %q are more than the %d bytes that one check reads; delete old ones, or use %s", c.subject, checkedBytesMax, direction)
		}
	}
	for _, v := range slices.Backward(versions) {
		earlier := c.state.byID(v.ID)
		if earlier.Kind != n.Kind {
			return []string{fmt.Sprintf("version %d is of type %s and this schema of type %s", v.Number, earlier.Kind, n.Kind), "compatibility is " + level}, nil
		}
		old, err := c.parser.cached(c.ctx, earlier.source)
		if err != nil {
			return nil, err
		}
		add := func(format string, found []string) {
			for _, reason := range found[:min(len(found), reasonsMax)] {
				reasons = append(reasons, fmt.Sprintf(format, v.Number, reason))
			}
		}
		err = c.parser.work(c.ctx, func() error {
			if direction != "FORWARD" {
				add("the new schema cannot read version %d: %.1000s", cannotRead(n.parsed, old))
			}
			if direction != "BACKWARD" {
				add("version %d cannot read the new schema: %.1000s", cannotRead(old, n.parsed))
			}
			return nil
		})
		if err != nil || len(reasons) > 0 {
			return append(reasons, "compatibility is "+level), err
		}
	}
	return nil, nil
}

func (c *call) checkCompatibility() (any, error) {
	versions := c.state.versions(c.subject, false)
	if c.PathValue("version") != "" {
		number, err := c.number()
		if err != nil {
			return nil, err
		}
		// Anything may be the first version.
		if number != latest || len(versions) > 0 {
			v, err := c.state.version(c.subject, number, false)
			if err != nil {
				return nil, noVersion(number)
			}
			versions = []version{v}
		}
	}
	var sent Schema
	if err := c.decode(&sent); err != nil {
		return nil, err
	}
	n, err := c.candidate(sent)
	if err == nil {
		err = c.parse(n)
	}
	if err != nil {
		return nil, err
	}
	reasons, err := c.incompatibilities(n, versions)
	answer := map[string]any{"is_compatible": len(reasons) == 0}
	if c.flag("verbose") {
		answer["messages"] = append([]string{}, reasons...)
	}
	return answer, err
}
