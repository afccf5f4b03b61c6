package expression

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"lakeward/internal/delta"
)

// outcomes is a set of the results of an Order.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

var orders = map[string]outcomes{
	"=": equal, "==": equal, "<>": less | greater, "!=": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func predicate(evaluate func() Value) term { return term{Type: of(delta.Boolean), evaluate: evaluate} }

func checkBoolean(terms ...term) error {
	for _, t := range terms {
		if t.Kind != delta.Boolean && !t.isNull() {
			return fmt.Errorf("a value of type %.100s is not a condition", t.Type)
		}
	}
	return nil
}

// connect is OR if the decisive value is true, and otherwise AND.
func connect(decisive bool, operands []term) (term, error) {
	if len(operands) < 2 {
		return term{}, errors.New("AND and OR need two conditions")
	}
	return predicate(func() Value {
		result := truth(!decisive)
		for i := range operands {
			if v := operands[i].evaluate(); v.Null {
				result = null
			} else if v.True() == decisive {
				return v
			}
		}
		return result
	}), checkBoolean(operands...)
}

func (c *compiler) not(t term) (term, error) {
	return c.apply(t, of(delta.Boolean), func(v Value) Value { return truth(!v.True()) }), checkBoolean(t)
}

func isNaN(t term) term {
	return predicate(func() Value {
		v := t.evaluate()
		return truth(!v.Null && math.IsNaN(v.Float))
	})
}

func (c *compiler) compare(operator string, a, b term) (term, error) {
	operands, err := c.unify([]term{a, b}, false)
	if err != nil {
		return term{}, err
	}
	left, right, order := operands[0].evaluate, operands[1].evaluate, Order(operands[0].Kind)
	if operator == "<=>" {
		return predicate(func() Value {
			x, y := left(), right()
			return truth(x.Null == y.Null && (x.Null || order(x, y) == 0))
		}), nil
	}
	wanted := orders[operator]
	return predicate(func() Value {
		x, y := left(), right()
		if x.Null || y.Null {
			return null
		}
		return truth(wanted&(1<<(order(x, y)+1)) != 0)
	}), nil
}

func (c *compiler) between(t, low, high term) (term, error) {
	// The subject is evaluated twice, which would double with each level of nesting.
	if t.Kind == delta.Boolean {
		return term{}, unknown("between", t, low, high)
	}
	above, err := c.compare(">=", t, low)
	if err != nil {
		return term{}, err
	}
	below, err := c.compare("<=", t, high)
	if err != nil {
		return term{}, err
	}
	return connect(false, []term{above, below})
}

// in takes the subject and then the list, whose constants are sorted and searched.
func (c *compiler) in(operands []term) (term, error) {
	operands, err := c.unify(operands, true)
	if err != nil {
		return term{}, err
	}
	subject, order := operands[0].evaluate, Order(operands[0].Kind)
	var constants []Value
	var others []func() Value
	for _, t := range operands[1:] {
		if t.constant && !t.isNull() {
			constants = append(constants, t.evaluate())
		} else {
			others = append(others, t.evaluate)
		}
	}
	slices.SortFunc(constants, order)
	return predicate(func() Value {
		v := subject()
		if v.Null {
			return null
		}
		if _, found := slices.BinarySearchFunc(constants, v, order); found {
			return truth(true)
		}
		result := truth(false)
		for _, other := range others {
			if item := other(); item.Null {
				result = null
			} else if order(v, item) == 0 {
				return truth(true)
			}
		}
		return result
	}), nil
}
