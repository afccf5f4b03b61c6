package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"lakeward/internal/delta"
)

// memo is what people have added to an entry. Unity Catalog has no call that changes columns,
// so the entry is dropped and made again, and the memo is durable from before the drop until
// the new entry has all of it. It is a stored format.
type memo struct {
	// Location tells a memo from one that another table of this name left behind.
	Location string `json:"location"`
	// TableID is that of the entry that is to be dropped.
	TableID        string            `json:"table_id"`
	Comment        string            `json:"comment,omitempty"`
	Properties     map[string]string `json:"properties,omitempty"`
	ColumnComments map[string]string `json:"column_comments,omitempty"`
	Grants         []grant           `json:"grants,omitempty"`
}

type grant struct {
	Principal  string   `json:"principal"`
	Privileges []string `json:"privileges"`
}

// These members of an entry are made anew or carried over. Any other, such as Databricks
// has for masks, filters and lineage, would be lost with it.
var (
	replaceableKeys = []string{
		"name", "catalog_name", "schema_name", "table_type", "data_source_format", "columns", "storage_location",
		"comment", "properties", "owner", "created_at", "created_by", "updated_at", "updated_by", "table_id",
	}
	replaceableColumnKeys = []string{
		"name", "type_name", "type_text", "type_json", "type_precision", "type_scale", "type_interval_type",
		"position", "nullable", "partition_index", "comment",
	}
)

// loadMemo returns nil unless a replacement of this table's entry is unfinished.
func loadMemo(name Name, t Table) (*memo, error) {
	data, err := t.Memos.Load(name.String())
	if data == nil || err != nil {
		return nil, err
	}
	var m memo
	if err := json.Unmarshal(data, &m); err != nil || m.Location != t.Location {
		return nil, err
	}
	return &m, nil
}

func (u *unity) create(ctx context.Context, name Name, t Table) error {
	m, err := loadMemo(name, t)
	if err != nil {
		return err
	}
	if err := u.post(ctx, name, t, cmp.Or(m, &memo{})); err != nil || m == nil {
		return err
	}
	return u.finishReplacing(ctx, name, t, m.Grants)
}

func (u *unity) post(ctx context.Context, name Name, t Table, kept *memo) error {
	columns, err := unityColumns(t, kept.ColumnComments)
	if err != nil {
		return err
	}
	properties := map[string]string{topicProperty: t.Topic}
	maps.Copy(properties, kept.Properties)
	input := map[string]any{
		"catalog_name": name.Catalog, "schema_name": name.Schema, "name": name.Table, "table_type": "EXTERNAL", "data_source_format": "DELTA",
		"storage_location": unityLocation(t.Location), "columns": columns, "properties": properties,
	}
	if kept.Comment != "" {
		input["comment"] = kept.Comment
	}
	_, err = u.call(ctx, http.MethodPost, "/tables", input)
	return err
}

func (u *unity) finishReplacing(ctx context.Context, name Name, t Table, grants []grant) error {
	var changes []map[string]any
	for _, g := range grants {
		changes = append(changes, map[string]any{"principal": g.Principal, "add": g.Privileges, "remove": []string{}})
	}
	if len(changes) > 0 {
		if _, err := u.call(ctx, http.MethodPatch, "/permissions/table/"+name.String(), map[string]any{"changes": changes}); err != nil {
			return fmt.Errorf("giving the entry its grants back: %w", err)
		}
	}
	return t.Memos.Store(ctx, name.String(), nil)
}

func (u *unity) update(ctx context.Context, name Name, table object, t Table) error {
	unfinished, err := loadMemo(name, t)
	if err != nil {
		return err
	}
	if unfinished != nil {
		// The entry that was never dropped has its grants, but for those revoked since.
		// One that someone else has made meanwhile never had them.
		if unfinished.TableID == table.text("table_id") || !isOurs(table) {
			unfinished.Grants = nil
		}
		if err := u.finishReplacing(ctx, name, t, unfinished.Grants); err != nil {
			return err
		}
	}
	if hasColumns(member[[]unityColumn](table, "columns"), t) {
		return nil
	}
	if obstacle := replacementObstacle(table); obstacle != "" {
		return unfitf("its columns are out of date, and Unity Catalog can only replace an entry, which Lakeward does not do as %s; "+
			"on Databricks run MSCK REPAIR TABLE %s SYNC METADATA, and elsewhere drop the entry", obstacle, name)
	}
	permissions, err := u.call(ctx, http.MethodGet, "/permissions/table/"+name.String(), nil)
	if err != nil {
		return fmt.Errorf("reading the entry's grants, to keep them: %w", err)
	}
	m := memo{
		Location: t.Location, TableID: table.text("table_id"), Comment: table.text("comment"), ColumnComments: map[string]string{},
		Properties: member[map[string]string](table, "properties"), Grants: member[[]grant](permissions, "privilege_assignments"),
	}
	for _, c := range member[[]unityColumn](table, "columns") {
		if c.Comment != "" {
			m.ColumnComments[c.Name] = c.Comment
		}
	}
	data, _ := json.Marshal(m) // strings always marshal
	if err := t.Memos.Store(ctx, name.String(), data); err != nil {
		return err
	}
	if err := u.rehearse(ctx, name, table, t, &m); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // A stop must not leave the name unknown until the next start.
	if _, err := u.call(ctx, http.MethodDelete, "/tables/"+name.String(), nil); err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	return u.create(ctx, name, t)
}

// rehearse fails unless the name is still the given entry's, and a new one would be accepted but for that.
func (u *unity) rehearse(ctx context.Context, name Name, table object, t Table, m *memo) error {
	t.Location += "~trial" // A server that checks rights refuses a location that any entry has.
	// If this succeeds, the entry had just gone, and the trial's is dropped in its place.
	if err := u.post(ctx, name, t, m); err == nil {
		return nil
	} else if !errors.Is(err, errExists) {
		return fmt.Errorf("its columns are out of date, and a new entry would not be accepted: %w", err)
	}
	// A drop goes by name alone, and the memo can have waited long for the disk.
	now, err := u.call(ctx, http.MethodGet, "/tables/"+name.String(), nil)
	if err == nil && (now.text("table_id") != m.TableID || !bytes.Equal(now["updated_at"], table["updated_at"])) {
		err = errors.New("someone changed the entry while its columns were being brought up to date; that is tried again")
	}
	return err
}

// hasColumns goes by the fields' JSON, as servers respell the SQL. They list columns in any order.
func hasColumns(columns []unityColumn, t Table) bool {
	slices.SortFunc(columns, func(a, b unityColumn) int { return a.Position - b.Position })
	var listed struct {
		Type   string            `json:"type"`
		Fields []json.RawMessage `json:"fields"`
	}
	listed.Type = "struct"
	for _, c := range columns {
		listed.Fields = append(listed.Fields, json.RawMessage(c.TypeJSON))
	}
	data, err := json.Marshal(listed)
	if err != nil {
		return false
	}
	schema, err := delta.ParseSchema(string(data))
	return err == nil && schema.Equal(t.Schema)
}

func isOurs(table object) bool {
	return member[map[string]string](table, "properties")[topicProperty] != ""
}

func replacementObstacle(table object) string {
	switch {
	case !isOurs(table):
		return "someone else made this one"
	case table.text("owner") != table.text("created_by"):
		return "this one has been given to another owner"
	}
	lost := unknownKeys(table, replaceableKeys)
	for _, column := range member[[]object](table, "columns") {
		lost = append(lost, unknownKeys(column, replaceableColumnKeys)...)
	}
	if len(lost) > 0 {
		return fmt.Sprintf("this one has more than it could keep (%.100q)", slices.Min(lost))
	}
	return ""
}

func unknownKeys(o object, known []string) (unknown []string) {
	for key, value := range o {
		if !slices.Contains(known, key) && !slices.Contains([]string{"null", `""`, "[]", "{}"}, string(value)) {
			unknown = append(unknown, key)
		}
	}
	return unknown
}
