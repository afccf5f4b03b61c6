package expression

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"lakeward/internal/delta"
)

// Column is a column, or a field of a struct, in the row at hand.
type Column struct {
	// Name is spelled as the table has it.
	Name string
	Type *delta.Type
	// Read need only set Null for a type that is not a primitive.
	Read func() Value
}

// Scope is what an expression can see.
type Scope struct {
	// Column finds a path whatever its case. It is nil where there is no row.
	Column func(path []string) (Column, error)
	// Zone stands for the time zone of Spark's session.
	Zone *time.Location
	// Now is nil where the current time may not be asked for.
	Now func() (micros int64)
}

// Expression is compiled for one goroutine at a time.
type Expression struct {
	evaluate   func() Value
	outOfRange *bool
}

// Evaluate returns false if a time has left the years 1 to 9999 on the way, which
// engines show in different ways or not at all.
func (e *Expression) Evaluate() (v Value, ok bool) {
	*e.outOfRange = false
	v = e.evaluate()
	return v, !*e.outOfRange
}

// Compile returns an expression whose values are of the given type.
func Compile(text string, result *delta.Type, scope Scope) (*Expression, error) {
	s, err := parse(text)
	if err != nil {
		return nil, err
	}
	c := &compiler{Scope: scope}
	t, err := c.compile(s)
	if err == nil {
		t, err = c.assign(t, result)
	}
	if err != nil {
		return nil, err
	}
	return &Expression{t.evaluate, &c.outOfRange}, nil
}

type compiler struct {
	Scope
	outOfRange bool
}

// term is a compiled part of an expression.
type term struct {
	// Type is of kind Other for a bare NULL.
	*delta.Type
	evaluate func() Value
	constant bool
	// quoted says that it is a column which Spark would take for a string.
	quoted bool
	// digits is how many a string has, if it never has anything else.
	digits int
}

func constant(t *delta.Type, v Value) term {
	return term{Type: t, evaluate: func() Value { return v }, constant: true}
}

func (t term) isNull() bool { return t.constant && t.evaluate().Null }

// text returns a constant string.
func (t term) text() (string, bool) {
	if !t.constant || t.Kind != delta.String || t.isNull() {
		return "", false
	}
	return string(t.evaluate().Bytes), true
}

// apply returns a function of a term, which is null where that is.
func (c *compiler) apply(t term, result *delta.Type, f func(Value) Value) term {
	evaluate := func() Value {
		if v := t.evaluate(); !v.Null {
			return f(v)
		}
		return null
	}
	if t.constant {
		c.outOfRange = false
		if v := evaluate(); !c.outOfRange {
			return constant(result, v)
		}
	}
	return term{Type: result, evaluate: evaluate}
}

func (c *compiler) compile(s *syntax) (term, error) {
	switch {
	case s.form == stringForm:
		return constant(of(delta.String), Value{Bytes: []byte(s.text)}), nil
	case s.form == numberForm:
		return number(s.text)
	case s.form == quotedForm:
		return c.quoted(s.text), nil
	case s.form == columnForm:
		return c.column(s.path)
	case s.form == callForm && s.text == "get_field":
		if path := fieldPath(s); path != nil {
			return c.column(path)
		}
	}
	arguments := make([]term, len(s.arguments))
	for i, argument := range s.arguments {
		var err error
		if arguments[i], err = c.compile(argument); err != nil {
			return term{}, err
		}
	}
	if s.form == castForm {
		return c.cast(arguments[0], s.to)
	}
	return c.call(s.text, arguments)
}

func (c *compiler) column(path []string) (term, error) {
	if name := strings.ToLower(path[0]); len(path) == 1 && (name == "current_date" || name == "current_timestamp") {
		return c.call(name, nil)
	}
	if c.Column == nil {
		return term{}, errors.New("it cannot read a column")
	}
	column, err := c.Column(path)
	return term{Type: column.Type, evaluate: column.Read}, err
}

// quoted is a column if there is one of just that spelling, and delta-rs would have quoted it.
func (c *compiler) quoted(text string) term {
	if plain := strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_0123456789") == "" && (text == "" || !isDigit(text[0])); !plain && c.Column != nil {
		if column, err := c.Column([]string{text}); err == nil && column.Name == text {
			return term{Type: column.Type, evaluate: column.Read, quoted: true}
		}
	}
	return constant(of(delta.String), Value{Bytes: []byte(text)})
}

// fieldPath reads delta-rs's get_field(s, 'x'), or returns nil.
func fieldPath(s *syntax) []string {
	switch {
	case s.form == columnForm:
		return s.path
	case s.form == quotedForm:
		return []string{s.text}
	case s.form != callForm || s.text != "get_field" || len(s.arguments) < 2:
		return nil
	}
	path := fieldPath(s.arguments[0])
	for _, field := range s.arguments[1:] {
		if path == nil || field.form != stringForm {
			return nil
		}
		path = append(path, field.text)
	}
	return path
}

func (c *compiler) call(name string, arguments []term) (term, error) {
	switch count := len(arguments); {
	case name == "and", name == "or":
		return connect(name == "or", arguments)
	case name == "in" && count > 1:
		return c.in(arguments)
	case count == 0:
		return c.callWithNone(name)
	case count == 1:
		return c.callWithOne(name, arguments[0])
	case count == 2:
		return c.callWithTwo(name, arguments[0], arguments[1])
	case count == 3 && name == "between":
		return c.between(arguments[0], arguments[1], arguments[2])
	}
	return term{}, unknown(name, arguments...)
}

func unknown(name string, arguments ...term) error {
	types := make([]string, len(arguments))
	for i, t := range arguments {
		types[i] = t.String()
	}
	return fmt.Errorf("%.40s(%.100s) is not supported", name, strings.Join(types, ", "))
}

func (c *compiler) callWithNone(name string) (term, error) {
	switch name {
	case "null":
		return constant(&delta.Type{Name: "null"}, null), nil
	case "true", "false":
		return constant(of(delta.Boolean), truth(name == "true")), nil
	case "current_timestamp", "now", "current_date", "curdate":
		if c.Now == nil {
			return term{}, errors.New("it depends on the current time")
		}
		now := term{Type: of(delta.Timestamp), evaluate: func() Value { return Value{Int: c.Now()} }}
		if strings.HasSuffix(name, "date") {
			return c.cast(now, of(delta.Date))
		}
		return now, nil
	}
	return term{}, unknown(name)
}

func (c *compiler) callWithOne(name string, t term) (term, error) {
	switch {
	case name == "not":
		return c.not(t)
	case name == "isnull", name == "isnotnull":
		wanted := name == "isnull"
		return term{Type: of(delta.Boolean), evaluate: func() Value { return truth(t.evaluate().Null == wanted) }}, nil
	case name == "isnan" && isFloating(t.Kind):
		return isNaN(t), nil
	case name == "to_date":
		return c.cast(t, of(delta.Date))
	case kinds[name] != delta.Other:
		return c.cast(t, of(kinds[name]))
	case parts[name] != nil && isTime(t.Kind):
		return c.part(name, t), nil
	case t.Kind == delta.String, t.Kind == delta.Binary:
		return c.textFunction(name, t)
	}
	return term{}, unknown(name, t)
}

func (c *compiler) callWithTwo(name string, a, b term) (term, error) {
	first, firstIsText := a.text()
	second, secondIsText := b.text()
	switch {
	case name == "<=>", orders[name] != 0:
		return c.compare(name, a, b)
	case name == "like" && a.Kind == delta.String && secondIsText:
		return c.like(a, second)
	case name == "arrow_cast" && secondIsText:
		return c.arrowCast(a, second)
	case name == "date_format" && isTime(a.Kind) && secondIsText:
		return c.format(a, second)
	case name == "trunc" && isTime(a.Kind) && secondIsText:
		return c.truncateDate(a, second)
	case name == "date_trunc" && firstIsText && isTime(b.Kind):
		return c.truncate(b, first)
	case (name == "date_part" || name == "datepart") && firstIsText && isTime(b.Kind):
		// As a part, unlike as a function, a second has its fraction.
		if part := strings.ToLower(first); parts[part] != nil && part != "second" {
			return c.part(part, b), nil
		}
	}
	return term{}, unknown(name, a, b)
}
