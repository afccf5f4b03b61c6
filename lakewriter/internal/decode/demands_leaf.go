package decode

import (
	"encoding/binary"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/expression"
)

func storedValues(leaf *columns.Leaf) int { return len(leaf.Ints) + len(leaf.Floats) + len(leaf.Ends) }

func valueOf(leaf *columns.Leaf, index int) expression.Value {
	switch {
	case leaf.Storage == columns.Ints:
		return expression.Value{Int: leaf.Ints[index], High: leaf.Ints[index] >> 63}
	case leaf.Storage == columns.Floats:
		return expression.Value{Float: leaf.Floats[index]}
	case leaf.Type.Kind == delta.Decimal:
		wide := leaf.Value(index)
		return expression.Value{High: int64(binary.BigEndian.Uint64(wide)), Int: int64(binary.BigEndian.Uint64(wide[8:]))}
	default:
		return expression.Value{Bytes: leaf.Value(index)}
	}
}

// lastValue returns what the leaf's last slot holds.
func lastValue(leaf *columns.Leaf) expression.Value {
	if leaf.Def[len(leaf.Def)-1] != leaf.MaxDef {
		return expression.Value{Null: true}
	}
	return valueOf(leaf, storedValues(leaf)-1)
}

// putValue adds a value or a null to a top-level column.
func putValue(leaf *columns.Leaf, v expression.Value) {
	switch {
	case v.Null:
		leaf.Slot(0, 0)
	case leaf.Storage == columns.Ints:
		leaf.AddInt(v.Int, 0)
	case leaf.Storage == columns.Floats:
		leaf.AddFloat(v.Float, 0)
	case leaf.Type.Kind == delta.Decimal:
		leaf.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(leaf.Data, uint64(v.High)), uint64(v.Int))
		leaf.EndBytes(0)
	default:
		leaf.AddBytes(v.Bytes, 0)
	}
}

// unsetLast makes a null of the value in the leaf's last slot.
func unsetLast(leaf *columns.Leaf) {
	leaf.Def[len(leaf.Def)-1]--
	switch last := storedValues(leaf) - 1; leaf.Storage {
	case columns.Ints:
		leaf.Ints = leaf.Ints[:last]
	case columns.Floats:
		leaf.Floats = leaf.Floats[:last]
	case columns.Bytes:
		leaf.Data, leaf.Ends = leaf.Data[:len(leaf.Data)-len(leaf.Value(last))], leaf.Ends[:last]
	}
}

// replaceLast puts a value or a null in the last slot of a top-level column.
func replaceLast(leaf *columns.Leaf, v expression.Value) {
	last := len(leaf.Def) - 1
	if leaf.Def[last] == leaf.MaxDef {
		unsetLast(leaf)
	}
	leaf.Def = leaf.Def[:last]
	putValue(leaf, v)
}
