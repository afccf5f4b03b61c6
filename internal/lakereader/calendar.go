package lakereader

import (
	"errors"
	"time"

	"github.com/parquet-go/parquet-go"
)

var (
	// From these on, Spark's legacy calendar and time zones agree with today's.
	firstSureDay     = time.Date(1582, time.October, 15, 0, 0, 0, 0, time.UTC)
	firstSureInstant = time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)

	errLegacyCalendar = errors.New("so early a time in Spark's legacy calendar is not supported; " + otherReader)
)

// calendar says which of a file's times Spark wrote in its legacy calendar.
type calendar struct{ legacy, legacyInt96 bool }

func calendarOf(file *parquet.File) calendar {
	_, legacy := file.Lookup("org.apache.spark.legacyDateTime")
	_, legacyInt96 := file.Lookup("org.apache.spark.legacyINT96")
	// Older versions had no other calendar, and no such keys. Spark too compares them as text.
	version, bySpark := file.Lookup("org.apache.spark.version")
	return calendar{legacy || bySpark && version < "3.0.0", legacyInt96 || bySpark && version < "3.1.0"}
}

// guard makes format fail on the values of a column that it would misread.
func (c calendar) guard(format formatFunc, stored parquet.Type) formatFunc {
	read, first, legacy := clock(stored), firstSureInstant, c.legacy
	switch {
	case stored.Kind() == parquet.Int96:
		legacy = c.legacyInt96
	case read == nil:
		read, first = days(stored), firstSureDay
	case isLocal(stored):
		legacy = false
	}
	if !legacy || read == nil {
		return format
	}
	return func(out []byte, v parquet.Value) ([]byte, error) {
		if read(v).Before(first) {
			return null(out), errLegacyCalendar
		}
		return format(out, v)
	}
}
