package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const highestColumnIDProperty = "delta.columnMapping.maxColumnId"

func (d *draft) takeSchema(r Range) error {
	current := d.next.schema
	switch {
	case r.Schema == r.Base || identical(r.Schema, r.Base):
		if err := fits(r.Schema, current); err != nil && len(r.Files) > 0 {
			return fmt.Errorf("its files no longer fit the schema: %w; encode the range again", err)
		}
		return nil
	case current.Equal(r.Base):
		return d.evolve(r.Schema)
	case identical(current, r.Schema):
		return nil
	default:
		return errors.New("it adds columns to a schema that has changed since; encode the range again")
	}
}

// identical includes field metadata, which says what key a column stands for.
func identical(t, u *Type) bool {
	a, errA := json.Marshal(t)
	b, errB := json.Marshal(u)
	return errA == nil && errB == nil && slices.Equal(a, b)
}

func (d *draft) evolve(wanted *Type) error {
	current := d.next.schema
	if current != nil {
		if err := fits(current, wanted); err != nil {
			return fmt.Errorf("its schema does more than add nullable columns: %w", err)
		}
	}
	if err := checkAdditions(current, wanted); err != nil {
		return fmt.Errorf("its schema is not valid in Delta: %w", err)
	}
	return d.setSchema(extend(current, wanted))
}

func (d *draft) setSchema(schema *Type) error {
	text, err := json.Marshal(schema)
	if err != nil {
		return fmt.Errorf("encoding its schema: %w", err)
	}
	// A metaData action replaces everything, so all else is carried over.
	m := *d.next.metadata
	m.SchemaString = string(text)
	m.Format.Options, m.Configuration = orEmpty(m.Format.Options), orEmpty(m.Configuration)
	m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	if d.next.mapped() {
		highest, err := d.next.highestColumnID(schema)
		if err != nil {
			return err
		}
		m.Configuration = maps.Clone(m.Configuration)
		m.Configuration[highestColumnIDProperty] = new(strconv.Itoa(highest))
	}
	d.next.metadata, d.next.protocol = &m, d.next.protocol.forSchema(schema)
	return d.next.checkWritable()
}

// highestColumnID returns the maxColumnId for a schema that follows that of s.
// An id is never used twice, even if its column has been dropped.
func (s *snapshot) highestColumnID(schema *Type) (int, error) {
	idOf := func(field Field) (id int) {
		_ = json.Unmarshal(field.Metadata["delta.columnMapping.id"], &id) // A missing one is 0, and refused.
		return id
	}
	mapped := Layout{Mapped: true}
	before, existing := intProperty(s.properties, highestColumnIDProperty, 0, 0), map[int]string{}
	_ = s.schema.walkFields(nil, func(_ []string, field Field) error {
		existing[idOf(field)], before = mapped.PhysicalName(field), max(before, idOf(field))
		return nil
	})
	highest, seen := before, map[int]bool{}
	err := schema.walkFields(nil, func(path []string, field Field) error {
		id := idOf(field)
		if seen[id] || field.Metadata[physicalNameKey] == nil || (id <= before && existing[id] != mapped.PhysicalName(field)) {
			return fmt.Errorf("column %q needs a physical name and an unused id above %d, not %d; encode the range again", strings.Join(path, "."), before, id)
		}
		seen[id], highest = true, max(highest, id)
		return nil
	})
	return highest, err
}
