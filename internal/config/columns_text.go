package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/internal/delta"
)

const maxColumnsBytes = 256 << 10

// clauses are what may follow a field's name. A type needs no word before it.
var clauses = []string{"type", "epoch_unit", "rename", "drop", "from"}

var epochUnits = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "seconds": time.Second,
	"ms": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
	"us": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
	"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
}

var metaKinds = map[string]delta.Kind{
	"stream": delta.String, "client": delta.String, "principal": delta.String, "lane": delta.Integer, "offset": delta.Long,
	"ingested_at": delta.Timestamp, "timestamp": delta.Timestamp, "partition": delta.Integer, "key": delta.Binary, "tombstone": delta.Boolean,
}

// ParseColumns reads the columns setting, such as "price decimal(10,2), password drop".
func ParseColumns(text string) ([]Column, error) {
	if len(text) > maxColumnsBytes {
		return nil, fmt.Errorf("longer than %d KiB; leave some columns to inference", maxColumnsBytes>>10)
	}
	var columns []Column
	for w := (words{rest: text}); !w.done(); {
		if w.take(",") || w.take(";") {
			continue
		}
		c := Column{Path: w.path()}
		if w.err != nil {
			return nil, w.err
		}
		if w.clauses(&c); w.err == nil {
			w.err = c.complete()
		}
		if w.err != nil {
			return nil, c.refuse(w.err)
		}
		columns = append(columns, c)
	}
	return columns, checkTogether(columns)
}

func (c Column) refuse(err error) error {
	return fmt.Errorf("column %.100q: %w", strings.Join(c.Path, "."), err)
}

func (w *words) clauses(c *Column) {
	_ = w.take(":") || w.take("=")
	had := map[string]bool{}
	for !w.done() && !w.take(",") && !w.take(";") {
		ahead := *w
		word := ahead.word()
		clause := strings.ToLower(word)
		switch _, isType := typeNames[clause]; {
		case isType:
			clause = "type"
		case word == "":
			w.expected("a type, or one of " + strings.Join(clauses[1:], ", "))
		case slices.Contains(clauses, clause):
			*w = ahead
			_ = w.take(":") || w.take("=")
		default:
			w.fail("unknown word %.40q; the nearest known one is %q, and a comma goes between two columns",
				word, nearest(word, slices.Concat(clauses, slices.Sorted(maps.Keys(typeNames)))))
		}
		if had[clause] {
			w.fail("%s is given twice; put a comma between two columns", clause)
		}
		had[clause] = true
		w.clause(clause, c)
	}
	if len(had) == 0 {
		w.fail("nothing is said of it; give a type, or one of %s", strings.Join(clauses[1:], ", "))
	}
}

func (w *words) clause(clause string, c *Column) {
	switch clause {
	case "type":
		c.Type = w.dataType(min(len(c.Path)-1, maxTypeDepth), 0)
	case "epoch_unit":
		c.EpochUnit = choose(w, "epoch unit", w.word(), epochUnits)
	case "rename":
		if ahead := *w; ahead.phrase("to") && !ahead.done() && !ahead.take(",") && !ahead.take(";") {
			w.phrase("to")
		}
		c.Rename = w.name()
	case "drop":
		c.Drop = true
	case "from":
		c.From.Kind = choose(w, "source", w.word(), map[string]SourceKind{"key": FromKey, "header": FromHeader, "headers": FromHeader, "_meta": FromMeta})
		if w.take(".") {
			c.From.Path = w.path()
		}
		switch name := strings.Join(c.From.Path, "."); {
		case c.From.Kind == FromKey:
		case name == "":
			w.fail("the source lacks a name; write it like header.tenant or _meta.timestamp")
		case c.From.Kind == FromMeta:
			choose(w, "field of _meta", name, metaKinds)
			c.From.Path = []string{strings.ToLower(name)}
		default:
			c.From.Path = []string{name}
		}
	}
}

func choose[T any](w *words, what, word string, choices map[string]T) T {
	value, ok := choices[strings.ToLower(word)]
	if !ok {
		w.fail("unknown %s %.40q; the nearest known one is %q", what, word, nearest(word, slices.Sorted(maps.Keys(choices))))
	}
	return value
}

func isSystemColumn(name string) bool {
	return strings.EqualFold(name, "_meta") || strings.EqualFold(name, "_rescued")
}

// complete checks the clauses against each other, and adds the type that they imply.
func (c *Column) complete() error {
	filled := c.From.Kind != FromRecord
	switch {
	case len(c.Path) > maxTypeDepth+1:
		return fmt.Errorf("columns nest no deeper than %d levels", maxTypeDepth+1)
	case c.Drop && (filled || c.Type != nil || c.EpochUnit != 0 || c.Rename != ""):
		return errors.New("a field that is dropped can have no other setting")
	case filled && len(c.Path) > 1:
		return errors.New("only a top-level column can be filled; put a name that has dots in back quotes")
	case filled && c.Rename != "":
		return errors.New("a column that is filled has the name that it is given here; remove rename")
	case len(c.Path) == 1 && isSystemColumn(c.Name()) && !c.Drop:
		return fmt.Errorf("%s is Lakeward's own column; choose another name", c.Name())
	case len(c.Path) == 1 && (strings.EqualFold(c.Path[0], "_text") || strings.EqualFold(c.Path[0], "_bytes")):
		return fmt.Errorf("%s holds whole values, and has no settings; remove it", c.Path[0])
	case len(c.Path) > 1 && strings.EqualFold(c.Path[0], "_key"):
		return errors.New("the fields of _key have no settings; drop _key whole, and fill columns from the fields that you want, as in: id from key.id")
	case len(c.Path) > 1 && isSystemColumn(c.Path[0]):
		return fmt.Errorf("%s is Lakeward's own column, and its fields have no settings; remove it", c.Path[0])
	case filled && strings.EqualFold(c.Path[0], "_key"):
		return errors.New("_key is where decoded keys go; choose another name")
	}
	switch {
	case c.Type != nil:
	case c.EpochUnit != 0:
		c.Type = &delta.Type{Kind: delta.Timestamp}
	case c.From.Kind == FromMeta:
		c.Type = &delta.Type{Kind: metaKinds[c.From.Path[0]]}
	case c.From.Kind == FromHeader, c.From.Kind == FromKey && c.From.Path == nil:
		c.Type = &delta.Type{Kind: delta.String}
	}
	if c.EpochUnit != 0 && innermost(c.Type).Kind != delta.Timestamp && innermost(c.Type).Kind != delta.TimestampNTZ {
		return fmt.Errorf("epoch_unit is for timestamps, and the type is %s", c.Type)
	}
	return nil
}

// innermost returns what a type's arrays and maps hold.
func innermost(t *delta.Type) *delta.Type {
	for t.Element != nil {
		t = t.Element
	}
	return t
}

func checkTogether(columns []Column) error {
	id := func(parent []string, last string) string {
		return strings.ToLower(strings.Join(append(slices.Clip(parent), last), "\x00"))
	}
	byPath, byName := map[string]Column{}, map[string]Column{}
	for _, c := range columns {
		parent, key := c.Path[:len(c.Path)-1], c.Path[len(c.Path)-1]
		if _, repeated := byPath[id(parent, key)]; repeated {
			return c.refuse(errors.New("it is given twice; put all its settings together"))
		}
		if byPath[id(parent, key)] = c; c.Drop {
			continue
		}
		other, shared := byName[id(parent, c.Name())]
		if shared && (c.From.Kind != FromRecord || other.From.Kind != FromRecord || c.Type != nil && other.Type != nil) {
			return c.refuse(fmt.Errorf("%q goes to the same column, %q; only one of them may give its type, and neither may be filled",
				strings.Join(other.Path, "."), c.Name()))
		}
		if !shared || c.Type != nil {
			byName[id(parent, c.Name())] = c
		}
	}
	for _, c := range columns {
		for i := range len(c.Path) - 1 {
			switch above := byPath[id(c.Path[:i], c.Path[i])]; {
			case above.Drop:
				return c.refuse(fmt.Errorf("%q is dropped, with all that it holds", c.Path[i]))
			case above.Type != nil && innermost(above.Type).Kind != delta.Struct && (!c.Drop || above.Type.Kind != delta.String):
				return c.refuse(fmt.Errorf("%q is declared as %s, which has no fields", c.Path[i], above.Type))
			}
		}
	}
	return nil
}
