package variant

import "encoding/binary"

// A cell is the value's length, the value and the metadata.
const lengthBytes = 4

// Join appends the cell of a variant.
func Join(dst, value, metadata []byte) []byte {
	return append(append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...), metadata...)
}

// Split returns the parts of a cell.
func Split(cell []byte) (value, metadata []byte) {
	end := lengthBytes + binary.LittleEndian.Uint32(cell)
	return cell[lengthBytes:end], cell[end:]
}
