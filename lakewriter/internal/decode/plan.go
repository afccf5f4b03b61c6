package decode

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strings"

	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/columns"
	"lakeward/lakewriter/internal/naming"
)

// node is one step of a decoder's plan: a column, and how to recognise its key.
// The fields that every value touches come first.
type node struct {
	// head and mask compare the first 16 bytes of quoted as two words.
	head, mask [2]uint64
	// quoted is the key as compact JSON has it, colon included.
	quoted string
	// next is the field expected after this one; first is a struct's first.
	next, first *node
	// visit names the last object in which this field had its key.
	visit uint64
	leaf  *columns.Leaf
	kind  delta.Kind
	runs  bool

	column *columns.Node
	// path names the column in reasons.
	path     string
	children []*node
	// byKey has a struct's fields under their keys, as spelled and folded.
	byKey map[string]*node
	// keys is set for a map whose keys can be read from text.
	keys *mapKeys
}

func newNode(column *columns.Node, path string) *node {
	n := &node{kind: column.Type.Kind, column: column, path: path}
	switch n.kind {
	case delta.Struct:
		n.addFields()
	case delta.Array:
		n.children = []*node{newNode(column.Children[0], path+"[]")}
	case delta.Map:
		n.children = []*node{newNode(column.Children[0], path+"{key}"), newNode(column.Children[1], path+"{}")}
		if n.children[0].leaf != nil {
			n.keys = newMapKeys(column.Type.Key)
		}
	default:
		n.leaf = column.Leaves[0]
	}
	return n
}

func (n *node) addFields() {
	root := n.column.Name == ""
	n.byKey = make(map[string]*node, len(n.column.Children))
	link := &n.first
	for i, f := range n.column.Type.Fields {
		if root && naming.IsSystem(f.Name) {
			continue
		}
		path := f.Name
		if !root {
			path = n.path + "." + f.Name
		}
		child := newNode(n.column.Children[i], path)
		n.children = append(n.children, child)
		key := naming.Key(f)
		if folded := naming.Fold(key); n.byKey[folded] == nil {
			n.byKey[key], n.byKey[folded] = child, child
			child.expect(key)
			child.runs = child.inRuns()
			*link, link = child, &child.next
		}
	}
}

func (n *node) expect(key string) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(key) // a string always encodes
	n.quoted = strings.TrimSuffix(quoted.String(), "\n") + ":"

	var head, mask [16]byte
	for i := range copy(head[:], n.quoted) {
		mask[i] = math.MaxUint8
	}
	for i := range n.head {
		n.head[i], n.mask[i] = binary.LittleEndian.Uint64(head[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
}

// startsKey says whether b starts with the node's key and a colon.
func (n *node) startsKey(b []byte) bool {
	if len(b) >= 16 {
		differ := (binary.LittleEndian.Uint64(b)^n.head[0])&n.mask[0] | (binary.LittleEndian.Uint64(b[8:])^n.head[1])&n.mask[1]
		if differ != 0 || len(n.quoted) <= 16 {
			return differ == 0
		}
	}
	return len(b) >= len(n.quoted) && string(b[:len(n.quoted)]) == n.quoted
}
