package avro

import (
	"encoding/binary"
	"math/bits"

	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/logical"
	"lakeward/lakewriter/internal/values"
)

var powersOfTen = func() (powers [values.DigitsMax + 1]values.Wide) {
	powers[0].Low = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = times(powers[i-1], 10)
	}
	return powers
}()

// times is right for either sign, as long as the product fits.
func times(w values.Wide, factor uint64) values.Wide {
	high, low := bits.Mul64(w.Low, factor)
	return values.Wide{High: w.High*factor + high, Low: low}
}

// planDecimal takes a column whose scale is no smaller than the writer's. most is then
// how many digits an unscaled value may have.
func planDecimal(st *step) {
	column := st.leaf.Type
	if zeros := column.Scale - st.shape.logical.Scale; zeros >= 0 && zeros <= min(column.Precision, columns.IntDecimalDigitsMax) {
		st.op, st.factor, st.most = opDecimal, int64(powersOfTen[zeros].Low), int64(column.Precision-zeros)
	}
}

func addDecimal(st *step, unscaled []byte, rep uint8) bool {
	if len(unscaled) > columns.WideDecimalBytes {
		if unscaled = logical.Trim(unscaled); len(unscaled) > columns.WideDecimalBytes {
			return false
		}
	}
	var sign uint64
	if len(unscaled) > 0 {
		sign = uint64(int8(unscaled[0]) >> 7)
	}
	w := values.Wide{High: sign, Low: sign}
	for _, c := range unscaled {
		w = values.Wide{High: w.High<<8 | w.Low>>56, Low: w.Low<<8 | uint64(c)}
	}
	low, carry := bits.Add64(w.Low^sign, sign&1, 0)
	if high, limit := (w.High^sign)+carry, powersOfTen[st.most]; high > limit.High || high == limit.High && low >= limit.Low {
		return false
	}
	w = times(w, uint64(st.factor))
	if leaf := st.leaf; leaf.Storage == columns.Ints {
		leaf.AddInt(int64(w.Low), rep)
	} else {
		leaf.Data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(leaf.Data, w.High), w.Low)
		leaf.EndBytes(rep)
	}
	return true
}
