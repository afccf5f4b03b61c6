package expression

import (
	"fmt"
	"strconv"
	"strings"

	"lakeward/internal/delta"
)

const (
	digitsMax  = 38
	longDigits = 19
)

// kinds has SQL's names of the types without parameters.
var kinds = map[string]delta.Kind{
	"boolean": delta.Boolean, "tinyint": delta.Byte, "byte": delta.Byte, "smallint": delta.Short, "short": delta.Short,
	"int": delta.Integer, "integer": delta.Integer, "bigint": delta.Long, "long": delta.Long,
	"float": delta.Float, "real": delta.Float, "double": delta.Double, "string": delta.String, "binary": delta.Binary,
	"date": delta.Date, "timestamp": delta.Timestamp, "timestamp_ltz": delta.Timestamp, "timestamp_ntz": delta.TimestampNTZ,
}

// integerDigits has the precision that Spark gives each kind of integer as a decimal.
var integerDigits = map[delta.Kind]int{delta.Byte: 3, delta.Short: 5, delta.Integer: 10, delta.Long: 20}

var integerBits = map[delta.Kind]int{delta.Byte: 8, delta.Short: 16, delta.Integer: 32, delta.Long: 64}

func of(kind delta.Kind) *delta.Type { return &delta.Type{Kind: kind} }

func isInteger(k delta.Kind) bool  { return integerBits[k] > 0 }
func isExact(k delta.Kind) bool    { return isInteger(k) || k == delta.Decimal }
func isFloating(k delta.Kind) bool { return k == delta.Float || k == delta.Double }
func isTime(k delta.Kind) bool {
	return k == delta.Date || k == delta.Timestamp || k == delta.TimestampNTZ
}

func (p *parser) primitiveType() *delta.Type {
	if p.take("decimal", "(") || p.take("numeric", "(") {
		t := &delta.Type{Kind: delta.Decimal, Precision: p.count()}
		if p.take(",") {
			t.Scale = p.count()
		}
		if p.expect(")"); t.Precision < 1 || t.Precision > digitsMax || t.Scale > t.Precision {
			p.fail(fmt.Errorf("%s is not a type", t))
		}
		return t
	}
	kind := kinds[strings.ToLower(p.peek().text)]
	if kind == delta.Other || p.peek().kind != wordToken {
		p.unexpected()
	}
	p.next()
	return of(kind)
}

func (p *parser) count() int {
	n, err := strconv.ParseInt(p.peek().text, 10, 32)
	if err != nil || p.peek().kind != numberToken {
		p.unexpected()
	}
	p.next()
	return int(n)
}
