package parquet

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A file whose row groups are of a fair size has a seal in its footer, which lets a merge copy
// them. It holds the file's totals, as the footer's own statistics cut strings and do not count
// null lists. It ends in a checksum of the footer up to there, which Parquet lacks.
const (
	sealKey  = "lakeward.seal"
	blankSum = "00000000"

	// A row group is fair by its rows, or by its bytes both in all and for each column.
	fairRows                   = 1 << 16
	fairBytes, fairColumnBytes = 1 << 20, 4 << 10
)

// sealedTotal is the stored form of a total.
type sealedTotal struct {
	NullRows  int64  `thrift:"1,optional"`
	Found     bool   `thrift:"2,optional"`
	Low       int64  `thrift:"3,optional"`
	High      int64  `thrift:"4,optional"`
	LowBytes  []byte `thrift:"5,optional"`
	HighBytes []byte `thrift:"6,optional"`
	HeaderSum int64  `thrift:"7,required"`
}

// sumOfHeader covers what a page's own checksum does not. These are added, as files are joined.
func sumOfHeader(header []byte) int64 { return int64(crc32.ChecksumIEEE(header)) }

// fair reports whether the average row group is too large to gain much from being merged with others.
func (f *File) fair() bool {
	groups := int64(len(f.rowGroups))
	return groups > 0 && (f.rows/groups >= f.fairRows || f.sizeBytes/groups >= max(fairBytes, fairColumnBytes*int64(len(f.totals))))
}

// marshalFooter seals the footer if the file is fair.
func (f *File) marshalFooter(m *format.FileMetaData) ([]byte, error) {
	if !f.fair() {
		return thrift.Marshal(new(thrift.CompactProtocol), m)
	}
	totals := make([]sealedTotal, len(f.totals))
	for i, t := range f.totals {
		b := &t.bounds
		totals[i] = sealedTotal{t.nullRows, b.found, b.low, b.high, b.lowBytes, b.highBytes, t.headerSum}
	}
	packed, err := thrift.Marshal(new(thrift.CompactProtocol), totals)
	if err != nil {
		return nil, err
	}
	seal := base64.StdEncoding.EncodeToString(packed) + blankSum
	m.KeyValueMetadata = []format.KeyValue{{Key: sealKey, Value: seal}}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), m)
	if err != nil {
		return nil, err
	}
	at := bytes.LastIndex(footer, []byte(seal)) + len(seal) - len(blankSum)
	copy(footer[at:], sumOf(footer[:at]))
	return footer, nil
}

func sumOf(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

// unseal returns nothing unless the footer has a seal, and is as it was sealed.
func unseal(footer []byte) (*format.FileMetaData, []total) {
	// Few files have one, and this spares the rest a second parsing.
	keyAt := bytes.LastIndex(footer, []byte(sealKey))
	if keyAt < 0 {
		return nil, nil
	}
	// The sum comes first, so that the parser sees no damage that would make it allocate wildly.
	field := footer[min(keyAt+len(sealKey)+1, len(footer)):]
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(field)
	seal, err := reader.ReadBytes()
	if err != nil || len(seal) < len(blankSum) {
		return nil, nil
	}
	at := len(footer) - len(field) + reader.BytesRead() - len(blankSum)
	if !bytes.HasSuffix(seal, []byte(sumOf(footer[:at]))) {
		return nil, nil
	}
	// A column's bounds can spell a seal too, with totals of any size.
	var m format.FileMetaData
	if thrift.Unmarshal(new(thrift.CompactProtocol), footer, &m) != nil ||
		!slices.Equal(m.KeyValueMetadata, []format.KeyValue{{Key: sealKey, Value: string(seal)}}) {
		return nil, nil
	}
	var sealed []sealedTotal
	packed, err := base64.StdEncoding.AppendDecode(nil, seal[:len(seal)-len(blankSum)])
	if err != nil || thrift.Unmarshal(new(thrift.CompactProtocol), packed, &sealed) != nil {
		return nil, nil
	}
	totals := make([]total, len(sealed))
	for i, t := range sealed {
		totals[i] = total{t.NullRows, bounds{t.Found, t.Low, t.High, t.LowBytes, t.HighBytes}, t.HeaderSum}
	}
	return &m, totals
}
