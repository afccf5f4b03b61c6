package lakereader

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/delta"
)

// naming says which of a file's columns holds a field of the schema.
type naming struct {
	delta.Layout
	byID bool
}

func newNaming(layout delta.Layout) naming {
	return naming{layout, layout.Mapped && strings.EqualFold(layout.Properties["delta.columnMapping.mode"], "id")}
}

// check refuses a file that would read as nothing but nulls.
func (n naming) check(root *parquet.Column) error {
	if n.byID && !slices.ContainsFunc(root.Columns(), func(c *parquet.Column) bool { return c.ID() != 0 }) {
		return errors.New(`the table's column mapping mode is "id", and the file has no field ids; ` + otherReader)
	}
	return nil
}

// columns returns the child of node that holds each field, or nil.
func (n naming) columns(node *parquet.Column, fields []delta.Field) []*parquet.Column {
	byID, exact, folded := map[int]*parquet.Column{}, map[string]*parquet.Column{}, map[string]*parquet.Column{}
	for _, child := range node.Columns() {
		byID[child.ID()], exact[child.Name()], folded[strings.ToLower(child.Name())] = child, child, child
	}
	found := make([]*parquet.Column, len(fields))
	for i, f := range fields {
		if n.byID {
			var id int
			if json.Unmarshal(f.Metadata["delta.columnMapping.id"], &id) == nil {
				found[i] = byID[id]
			}
		} else if name := n.PhysicalName(f); exact[name] != nil {
			found[i] = exact[name]
		} else {
			// Delta names are unique ignoring case, and files may spell them otherwise.
			found[i] = folded[strings.ToLower(name)]
		}
	}
	return found
}

// find returns the column at a path of the schema, or nil.
func (n naming) find(node *parquet.Column, t *delta.Type, path ...string) *parquet.Column {
	for _, name := range path {
		i := slices.IndexFunc(t.Fields, func(f delta.Field) bool { return f.Name == name })
		if i < 0 || node == nil {
			return nil
		}
		node, t = n.columns(node, t.Fields[i:i+1])[0], t.Fields[i].Type
	}
	return node
}

var errOutside = errors.New("a file outside the table's directory is not supported")

// objectName is the store's name for a decoded path in the log, which may be absolute.
func (t *Table) objectName(logged string) (string, error) {
	relative := logged
	if home := withoutScheme(t.store.Location(t.name)) + "/"; strings.HasPrefix(withoutScheme(logged), home) {
		relative = withoutScheme(logged)[len(home):]
	} else if strings.HasPrefix(logged, "file:/") {
		relative = ""
	}
	if !fs.ValidPath(relative) {
		return "", fmt.Errorf("%w (%s); %s", errOutside, logged, otherReader)
	}
	return path.Join(t.name, relative), nil
}

// withoutScheme evens out the spellings of one place: file:/a, file:///a and /a; s3://a and s3a://a.
func withoutScheme(location string) string {
	if scheme, rest, ok := strings.Cut(location, ":/"); ok && scheme == "file" {
		return "/" + strings.TrimLeft(rest, "/")
	} else if ok && (scheme == "s3a" || scheme == "s3n") {
		return "s3:/" + rest
	}
	return location
}
