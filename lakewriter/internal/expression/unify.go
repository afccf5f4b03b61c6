package expression

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lakeward/internal/delta"
)

// unify casts the operands of a comparison, or of IN, to the type that Spark compares
// them in, with or without its ANSI mode.
func (c *compiler) unify(operands []term, list bool) ([]term, error) {
	known := slices.DeleteFunc(slices.Clone(operands), term.isNull)
	if slices.ContainsFunc(known, func(t term) bool { return t.quoted }) &&
		slices.ContainsFunc(known, func(t term) bool { return !t.quoted && !t.constant && t.Kind == delta.String }) {
		return nil, errors.New("a word in double quotes is a string for Spark and a column for delta-rs")
	}
	common := commonType(known, list)
	if common == nil {
		var types []string
		for _, t := range known {
			if !slices.Contains(types, t.String()) {
				types = append(types, t.String())
			}
		}
		return nil, fmt.Errorf("comparing %.200s needs a cast", strings.Join(types, " with "))
	}
	unified := make([]term, len(operands))
	for i, t := range operands {
		var err error
		if unified[i], err = c.cast(t, common); err != nil {
			return nil, err
		}
	}
	return unified, nil
}

// commonType returns nil if there is none to be sure of.
func commonType(operands []term, list bool) *delta.Type {
	all := func(test func(term) bool) bool {
		return !slices.ContainsFunc(operands, func(t term) bool { return !test(t) })
	}
	has := func(kind delta.Kind) bool {
		return slices.ContainsFunc(operands, func(t term) bool { return t.Kind == kind })
	}
	isText := func(t term) bool { return t.constant && t.Kind == delta.String }
	switch {
	case len(operands) == 0:
		return of(delta.Boolean)
	case all(func(t term) bool { return isInteger(t.Kind) }):
		return of(delta.Long)
	case all(func(t term) bool {
		return isInteger(t.Kind) || t.constant && t.Kind == delta.Decimal && t.Precision-t.Scale >= longDigits
	}):
		// Spark answers for a literal beyond a long without a look at the integer, null or not.
	case all(func(t term) bool { return isExact(t.Kind) }):
		return commonDecimal(operands, list)
	case all(func(t term) bool { return isExact(t.Kind) || isFloating(t.Kind) }):
		// An integer beside a float becomes a double in ANSI mode, and otherwise a float.
		if has(delta.Double) || all(func(t term) bool { return !isInteger(t.Kind) || fitsFloat(t) }) {
			return of(delta.Double)
		}
	case all(func(t term) bool { return t.Kind == operands[0].Kind }):
		if kind := operands[0].Kind; isTime(kind) || kind == delta.Boolean || kind == delta.String || kind == delta.Binary {
			return of(kind)
		}
	case all(func(t term) bool { return t.Kind == delta.Date || isText(t) && len(t.evaluate().Bytes) == dateLength }):
		return of(delta.Date)
	case list && has(delta.String):
		// Without ANSI mode, such a list is compared as text.
	case all(func(t term) bool { return t.Kind == delta.Double || isText(t) }):
		return of(delta.Double)
	case !all(func(t term) bool { return isTime(t.Kind) || isText(t) }):
	case has(delta.Timestamp):
		return of(delta.Timestamp)
	case has(delta.TimestampNTZ):
		return of(delta.TimestampNTZ)
	}
	return nil
}

func fitsFloat(t term) bool {
	const exactUpTo = 1 << 24
	return t.Kind == delta.Byte || t.Kind == delta.Short || t.constant && math.Abs(float64(t.evaluate().Int)) <= exactUpTo
}

// commonDecimal returns nil where Spark would round an operand.
func commonDecimal(operands []term, list bool) *delta.Type {
	whole, scale := 0, 0
	for _, t := range operands {
		switch {
		case t.Kind == delta.Decimal:
			whole, scale = max(whole, t.Precision-t.Scale), max(scale, t.Scale)
		case t.constant && !list:
			whole = max(whole, len(strings.TrimPrefix(strconv.FormatInt(t.evaluate().Int, 10), "-")))
		default:
			whole = max(whole, integerDigits[t.Kind])
		}
	}
	if whole+scale > digitsMax {
		return nil
	}
	return &delta.Type{Kind: delta.Decimal, Precision: whole + scale, Scale: scale}
}
