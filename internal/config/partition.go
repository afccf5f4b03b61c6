package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxPartitionTerms, maxPartitionByBytes = 8, 4 << 10

var partitionSettings = []setting{
	{
		name: "partition-by", usage: "a `LIST` of what new tables are partitioned by: columns, date(field) or hour(field)",
		topic: func(t *Topic, v string) error { _, err := ParsePartitionBy(v); t.PartitionBy = v; return err },
		show:  func(t Topic) string { return t.PartitionBy },
	},
}

// Period is the stretch of time that one partition holds.
type Period string

// The periods. A column whose own values are the partitions has none.
const (
	Date Period = "date"
	Hour Period = "hour"
)

// PartitionTerm is one item of the partition_by setting.
type PartitionTerm struct {
	Period Period
	// Path leads to a field, by the keys in records or by the names of their columns.
	Path []string
}

// String returns the term as ParsePartitionBy reads it.
func (t PartitionTerm) String() string {
	names := make([]string, len(t.Path))
	for i, name := range t.Path {
		names[i] = quoteName(name)
	}
	if t.Period == "" {
		return strings.Join(names, ".")
	}
	return string(t.Period) + "(" + strings.Join(names, ".") + ")"
}

// ParsePartitionBy reads the partition_by setting, such as "region, date(sent.at)".
func ParsePartitionBy(text string) (terms []PartitionTerm, _ error) {
	if len(text) > maxPartitionByBytes {
		return nil, fmt.Errorf("longer than %d KiB; partition by fewer columns", maxPartitionByBytes>>10)
	}
	for w := (words{rest: text}); !w.done(); {
		if w.take(",") {
			continue
		}
		term := w.partitionTerm()
		if !w.done() && !w.take(",") {
			w.expected("a comma")
		}
		if w.err != nil {
			return nil, w.err
		}
		err := term.check()
		if slices.ContainsFunc(terms, func(other PartitionTerm) bool { return strings.EqualFold(other.String(), term.String()) }) {
			err = errors.New("it is given twice; name it once")
		}
		if err != nil {
			return nil, fmt.Errorf("%.100s: %w", term, err)
		}
		if terms = append(terms, term); len(terms) > maxPartitionTerms {
			return nil, fmt.Errorf("more than %d columns; partition by fewer", maxPartitionTerms)
		}
	}
	return terms, nil
}

func (w *words) partitionTerm() (term PartitionTerm) {
	if term.Path = w.path(); !w.take("(") {
		return term
	}
	switch function := strings.Join(term.Path, "."); strings.ToLower(function) {
	case "date", "day", "days":
		term.Period = Date
	case "hour", "hours":
		term.Period = Hour
	default:
		w.fail("unknown function %.40q; there are date(field) and hour(field)", function)
	}
	term.Path = w.path()
	w.need(")")
	return term
}

func (t PartitionTerm) check() error {
	switch path := strings.ToLower(strings.Join(t.Path, "\x00")); {
	case t.Period != "" && (path == "_meta\x00ingested_at" || path == "_meta\x00timestamp"):
	case isSystemColumn(t.Path[0]):
		return errors.New("of Lakeward's own columns, only date() or hour() of _meta.ingested_at or _meta.timestamp can be used; " +
			"for another field of _meta, fill a column from it with the columns setting")
	case slices.Contains([]string{"_key", "_text", "_bytes"}, strings.ToLower(t.Path[0])):
		return errors.New("this is Lakeward's own column; for a key, fill a column from it with the columns setting, as in: id from key.id")
	case t.Period == "" && len(t.Path) > 1:
		return errors.New("Delta partitions only by top-level columns; put a name that has dots in back quotes") //nolint:staticcheck // A proper noun.
	case len(t.Path) > maxTypeDepth:
		return fmt.Errorf("a time nests no deeper than %d levels", maxTypeDepth)
	}
	return nil
}
