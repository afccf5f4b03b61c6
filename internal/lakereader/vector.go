package lakereader

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net/url"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lakeward/internal/delta"
)

const (
	// vectorBytesMax is enough for any rows of a file that has two billion.
	vectorBytesMax = 256 << 20
	vectorMagic    = 1681511377
	// encodedUUIDLength is that of 16 bytes in Z85.
	encodedUUIDLength = 20
	z85Alphabet       = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// deletedRows reads a deletion vector of a file that has so many rows.
func (t *Table) deletedRows(ctx context.Context, v *delta.DeletionVector, rows int64) (*roaring.Bitmap, error) {
	data, err := t.vectorBytes(ctx, v)
	if err != nil {
		return nil, err
	}
	deleted, err := parseVector(data)
	switch {
	case err != nil:
		return nil, err
	case int64(deleted.GetCardinality()) != v.Cardinality:
		return nil, fmt.Errorf("it has %d rows, and the log says %d", deleted.GetCardinality(), v.Cardinality)
	case !deleted.IsEmpty() && int64(deleted.Maximum()) >= rows:
		return nil, fmt.Errorf("it names row %d, and the file has %d", deleted.Maximum(), rows)
	}
	return deleted, nil
}

func (t *Table) vectorBytes(ctx context.Context, v *delta.DeletionVector) ([]byte, error) {
	sizeBytes := int64(v.SizeInBytes)
	if sizeBytes < 0 || sizeBytes > vectorBytesMax {
		return nil, fmt.Errorf("its size, %d bytes, is not within the limit of %d", sizeBytes, vectorBytesMax)
	}
	if v.StorageType == "i" {
		data, err := decodeZ85(v.PathOrInlineDv)
		// The rest pads it to whole words.
		return data[:min(int64(len(data)), sizeBytes)], err
	}
	name, err := t.vectorName(v)
	if err != nil {
		return nil, err
	}
	object, err := t.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	// After the file's one byte of version, each vector stands between its size and its checksum.
	offset := int64(1)
	if v.Offset != nil {
		offset = int64(*v.Offset)
	}
	if offset < 0 || offset+sizeBytes+8 > object.Size() {
		return nil, fmt.Errorf("%s ends before it does", name)
	}
	framed := make([]byte, sizeBytes+8)
	if _, err := io.ReadFull(io.NewSectionReader(object, offset, sizeBytes+8), framed); err != nil {
		return nil, err
	}
	data, checksum := framed[4:4+sizeBytes], binary.BigEndian.Uint32(framed[4+sizeBytes:])
	if int64(binary.BigEndian.Uint32(framed)) != sizeBytes || crc32.ChecksumIEEE(data) != checksum {
		return nil, fmt.Errorf("its size or checksum in %s is wrong", name)
	}
	return data, nil
}

func (t *Table) vectorName(v *delta.DeletionVector) (string, error) {
	switch v.StorageType {
	case "p":
		uri, err := url.PathUnescape(v.PathOrInlineDv)
		if err != nil {
			return "", err
		}
		return t.objectName(uri)
	case "u":
		cut := max(0, len(v.PathOrInlineDv)-encodedUUIDLength)
		raw, err := decodeZ85(v.PathOrInlineDv[cut:])
		if err != nil {
			return "", err
		}
		id, err := uuid.FromBytes(raw)
		if err != nil {
			return "", err
		}
		return t.objectName(path.Join(v.PathOrInlineDv[:cut], "deletion_vector_"+id.String()+".bin"))
	}
	return "", fmt.Errorf("storage type %q is not supported; %s", v.StorageType, otherReader)
}

// parseVector reads a 64-bit roaring bitmap. That is a list of 32-bit ones, each
// after its upper half, and Spark lists none past the last that has a row.
func parseVector(data []byte) (_ *roaring.Bitmap, err error) {
	defer reportPanic(&err)
	if len(data) < 12 || binary.LittleEndian.Uint32(data) != vectorMagic {
		return nil, errors.New("it is not a portable roaring bitmap")
	}
	deleted := roaring.New()
	count, data := binary.LittleEndian.Uint64(data[4:]), data[12:]
	if count == 0 {
		return deleted, nil
	}
	if count > 1 || len(data) < 4 || binary.LittleEndian.Uint32(data) != 0 {
		return nil, fmt.Errorf("rows past number %d are not supported; %s", uint32(math.MaxUint32), otherReader)
	}
	if _, err := deleted.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, err
	}
	return deleted, deleted.Validate()
}

// decodeZ85 reads ZeroMQ's base 85, whose alphabet is not that of package ascii85.
func decodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, errors.New("its Z85 text is cut short")
	}
	data := make([]byte, 0, len(text)/5*4)
	for ; text != ""; text = text[5:] {
		var word int64
		for i := range 5 {
			digit := strings.IndexByte(z85Alphabet, text[i])
			if word = word*85 + int64(digit); digit < 0 || word > math.MaxUint32 {
				return nil, fmt.Errorf("%q is not Z85", text[:5])
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(word))
	}
	return data, nil
}
