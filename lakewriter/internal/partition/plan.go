package partition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/naming"
	"lakeward/lakewriter/internal/rules"
)

// originalKey is the field metadata that naming.Key reads.
const originalKey = "lakeward.name"

// Plan is how a table that does not exist yet will be partitioned. The names of its
// partition columns follow from the settings alone, and their types from its first records.
type Plan struct {
	terms []term
}

type term struct {
	config.PartitionTerm
	// keys lead to the field's column, after any renames. declared has what the columns
	// setting says of the type of each.
	keys     []string
	declared []*delta.Type
	// column is the partition column, as yet without a type.
	column delta.Field
}

// NewPlan reads a topic's settings. The plan for an unpartitioned table has no names.
func NewPlan(settings config.Topic) (*Plan, error) {
	parsed, err := config.ParsePartitionBy(settings.PartitionBy)
	if err != nil || len(parsed) == 0 {
		return &Plan{}, err
	}
	columns, err := config.ParseColumns(settings.Columns)
	if err != nil {
		return &Plan{}, err
	}
	p, root := &Plan{}, rules.New(columns)
	var named []delta.Field
	for _, each := range parsed {
		t, err := resolve(each, root)
		if err == nil && slices.ContainsFunc(p.terms, t.clashes) {
			err = errors.New("another item names the same field; keep one of them")
		}
		if err == nil && slices.ContainsFunc(p.terms, t.nests) {
			err = errors.New("it and another item name a struct and a field of it; keep the field")
		}
		if err != nil {
			return &Plan{}, t.refuse(err)
		}
		if t.Period == "" {
			added := []delta.Field{{Name: t.keys[0], Nullable: true}}
			naming.Assign(named, added, true)
			t.column, named = added[0], append(named, added[0])
		}
		p.terms = append(p.terms, t)
	}
	// A made column gives way to the columns that the settings name.
	for _, r := range root.Children() {
		named = append(named, delta.Field{Name: r.Name})
	}
	for _, t := range p.terms {
		named = append(named, delta.Field{Name: t.keys[0]})
	}
	for i := range p.terms {
		if t := &p.terms[i]; t.Period != "" {
			added := []delta.Field{{Name: t.madeName(), Nullable: true}}
			naming.Assign(named, added, true)
			// It stands for a key that records do not have, such as "at=date", so that a
			// field of its name gets a column of its own.
			name := added[0].Name
			last := strings.LastIndexByte(name, '_')
			t.column, named = naming.With(added[0], originalKey, name[:last]+"="+name[last+1:]), append(named, added[0])
		}
	}
	return p, nil
}

func resolve(parsed config.PartitionTerm, rule *rules.Rule) (term, error) {
	t := term{PartitionTerm: parsed}
	var declared *delta.Type
	for _, key := range t.Path {
		next := rule.OfColumn(key)
		if next == nil {
			next = rule.OfKey([]byte(naming.Fold(key)))
		}
		if next != nil && next.Drop {
			return t, fmt.Errorf("the columns setting drops %q; keep it, or partition by something else", key)
		} else if next != nil {
			key = next.Name
		}
		rule = rule.OfColumn(key)
		if around := declared; rule.Declared() == nil && around != nil && keyIndex(around, key) >= 0 {
			declared = around.Fields[keyIndex(around, key)].Type
		} else {
			declared = rule.Declared()
		}
		t.keys, t.declared = append(t.keys, key), append(t.declared, declared)
	}
	return t, nil
}

func (t term) clashes(other term) bool {
	return t.Period == other.Period && slices.EqualFunc(t.keys, other.keys, strings.EqualFold)
}

// nests reports whether one term's field lies inside the other's, which no type allows.
func (t term) nests(other term) bool {
	shared := min(len(t.keys), len(other.keys))
	return len(t.keys) != len(other.keys) && slices.EqualFunc(t.keys[:shared], other.keys[:shared], strings.EqualFold)
}

func (t term) refuse(err error) error {
	return fmt.Errorf("partition_by %.100s: %w", t.PartitionTerm, err)
}

// madeName is one that needs no quotes in SQL, such as sent_at_date for date(sent.at).
func (t term) madeName() string {
	words := strings.FieldsFunc(strings.Join(t.keys, "_"), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 {
		words = []string{"time"}
	} else if naming.IsSystem(t.keys[0]) {
		words = []string{strings.ToLower(words[1])} // ingested or timestamp
	}
	return strings.Join(append(words, string(t.Period)), "_")
}

// Names returns the partition columns.
func (p *Plan) Names() (names []string) {
	for _, t := range p.terms {
		names = append(names, t.column.Name)
	}
	return names
}

// Matches reports whether a table is partitioned as planned, by whatever names.
func (p *Plan) Matches(schema *delta.Type, layout delta.Layout) bool {
	return slices.EqualFunc(p.terms, layout.Partitions, func(t term, name string) bool {
		i := indexOf(schema, name)
		if i < 0 || t.Period == "" {
			return i >= 0 && (strings.EqualFold(name, t.keys[0]) || keyIndex(schema, t.keys[0]) == i)
		}
		path := t.locate(schema)
		bare := strings.NewReplacer("`", "", " ", "", `"`, "")
		return slices.ContainsFunc([]string{delta.OwnGenerationKey, delta.GenerationKey}, func(key string) bool {
			return strings.EqualFold(bare.Replace(string(schema.Fields[i].Metadata[key])), bare.Replace(t.expression(path)))
		})
	})
}
