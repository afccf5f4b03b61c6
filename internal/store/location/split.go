package location

import "path/filepath"

// Split divides a table's normalised location into a lake and the table's folder in it.
// For a URL that lake is the bucket, so that its tables share one store.
func Split(table string) (lake, dir string) {
	l, err := Parse(table)
	if err != nil {
		return filepath.Dir(table), filepath.Base(table)
	}
	dir, l.Prefix = l.Prefix, ""
	return l.String(), dir
}
