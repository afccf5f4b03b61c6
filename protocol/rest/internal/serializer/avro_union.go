package serializer

import (
	"fmt"
	"slices"

	"lakeward/internal/schemas/avro"
	"lakeward/protocol/rest/internal/rawjson"
)

func tagOf(t *avro.Type) string {
	if t.Name == "" {
		return string(t.Kind)
	}
	return t.Name
}

func (w *avroWriter) union(t *avro.Type, v rawjson.Value) error {
	branch, inner := w.tagged(t, v)
	if inner == nil {
		w.extra += len(t.Branches)
		fits := func(b *avro.Type) bool { return takes(b, v) }
		branch, inner = slices.IndexFunc(t.Branches, fits), v
		// A map without a tag could not be told from a tag that is misspelt.
		if branch < 0 || !w.inDefault && (t.Branches[branch].Kind == avro.Map || slices.ContainsFunc(t.Branches[branch+1:], fits)) {
			var tags []string
			for _, b := range t.Branches[:min(len(t.Branches), 10)] {
				tags = append(tags, tagOf(b))
			}
			return fmt.Errorf(`%.40s does not say which of the types %.100q it is; write {"TYPE": value}`, v, tags)
		}
	}
	w.out.WriteLong(int64(branch))
	return w.value(t.Branches[branch], inner)
}

// tagged returns the branch and the value of an object whose one member names a branch.
func (w *avroWriter) tagged(t *avro.Type, v rawjson.Value) (branch int, inner rawjson.Value) {
	if w.inDefault || v.Kind() != rawjson.Object {
		return 0, nil
	}
	for quoted, value := range v.Members() {
		tag, _ := quoted.Text() // A broken name is an unknown one.
		i, known := w.places[t][string(tag)]
		if !known || inner != nil {
			return 0, nil
		}
		branch, inner = i, value
	}
	return branch, inner
}
