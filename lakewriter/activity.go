package lakewriter

import (
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/delta"
)

const (
	// shownColumnsMax bounds the columns, nested ones included, that the status page lists.
	shownColumnsMax = 2000
	shownBytesMax   = 200
)

// Activity reports the commits of the last minutes, by table.
func (w *Writer) Activity(q activity.Query) map[string]activity.Output {
	outputs := map[string]activity.Output{}
	for _, t := range w.tables() {
		if q.Covers(t.name) {
			all := outputs[t.name]
			all.Add(t.activity(q))
			outputs[t.name] = all
		}
	}
	return outputs
}

func (t *table) activity(q activity.Query) activity.Output {
	t.mu.Lock()
	o, version := t.history.Report(q), t.health.version
	t.mu.Unlock()
	o.Interval = t.configure(t.name).CommitInterval
	if q.Table != "" {
		t.contract.mu.Lock()
		schema := t.contract.schema
		t.contract.mu.Unlock()
		if o.SchemaVersion = version; schema != nil {
			listColumns(&o, schema, 0)
		}
	}
	return o
}

func listColumns(o *activity.Output, parent *delta.Type, depth int) {
	for _, f := range parent.Fields {
		name, inner := outline(f.Type)
		if o.ColumnCount++; o.ColumnCount <= shownColumnsMax {
			o.Columns = append(o.Columns, activity.Column{
				Name: activity.Clip(f.Name, shownBytesMax), Type: activity.Clip(name, shownBytesMax), Depth: depth, Required: !f.Nullable,
			})
		}
		listColumns(o, inner, depth+1)
	}
}

// outline names a type without a struct's fields, and returns the type that has them.
func outline(t *delta.Type) (name string, inner *delta.Type) {
	switch t.Kind {
	case delta.Struct:
		return "struct", t
	case delta.Array:
		name, inner = outline(t.Element)
		return "array<" + name + ">", inner
	case delta.Map:
		name, inner = outline(t.Element)
		return "map<" + t.Key.String() + "," + name + ">", inner
	default:
		return t.String(), t
	}
}

// remember notes a commit that has landed. It requires mu.
func (t *table) remember(version int64, r *prepared) {
	commit := activity.Commit{
		Version: version, Time: time.Now(), Rows: r.counts.rows, Rescued: r.counts.rescued, Rejected: r.counts.rejected,
		LagSeconds: float32(time.Since(r.oldest).Milliseconds()) / 1000,
	}
	for _, file := range r.files {
		commit.SizeBytes += file.Size
	}
	t.history.Note(commit, r.samples)
}
