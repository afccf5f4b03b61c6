package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"lakeward/internal/config"
	"lakeward/internal/credentials"
	"lakeward/internal/delta"
)

type unity struct {
	url    string
	client *http.Client
}

func newUnity(c config.Catalogs) (*unity, error) {
	client, err := credentials.Client(c.Credentials)
	return &unity{c.URL + "/api/2.1/unity-catalog", client}, err
}

func (u *unity) close() { u.client.CloseIdleConnections() }

// call takes a path whose names, having been checked as topics or settings, need no escapes.
func (u *unity) call(ctx context.Context, method, path string, input any) (_ object, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s %s%s: %w", method, u.url, path, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var body []byte
	if input != nil {
		if body, err = json.Marshal(input); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, u.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return exchange(u.client, request, func(status int, body object) *refusal {
		r := &refusal{code: body.text("error_code"), message: body.text("message")}
		switch {
		case r.code == "":
			return nil
		case strings.HasSuffix(r.code, "ALREADY_EXISTS"): // Its status differs between versions.
			r.is = errExists
		case status == http.StatusNotFound && r.code != "ENDPOINT_NOT_FOUND":
			r.is = ErrMissing
		}
		return r
	})
}

func (u *unity) get(ctx context.Context, name Name) (entry, error) {
	table, err := u.call(ctx, http.MethodGet, "/tables/"+name.String(), nil)
	if err != nil {
		return entry{}, err
	}
	kind, format := table.text("table_type"), table.text("data_source_format")
	e := entry{location: table.text("storage_location"), external: kind == "EXTERNAL"}
	if decoded, err := url.PathUnescape(e.location); err == nil {
		e.location = decoded
	}
	switch {
	case kind == "":
		return entry{}, errNoTable
	case strings.HasSuffix(kind, "VIEW"):
		e.unfit = unfitf("it is a view; send to the table under it")
	case !e.external:
		e.unfit = unfitf("its type is %.100q: the catalog manages it, so it must not be written through its files; send to an external table", kind)
	case format != "DELTA":
		e.unfit = unfitf("its format is %.100q, not Delta; convert it, or send to another table", format)
	}
	e.update = func(ctx context.Context, wanted Table) error { return u.update(ctx, name, table, wanted) }
	return e, nil
}

func (u *unity) ensureSchema(ctx context.Context, name Name) error {
	_, err := u.call(ctx, http.MethodGet, "/schemas/"+name.Catalog+"."+name.Schema, nil)
	if errors.Is(err, ErrMissing) {
		_, err = u.call(ctx, http.MethodPost, "/schemas", map[string]string{"catalog_name": name.Catalog, "name": name.Schema})
	}
	if errors.Is(err, ErrMissing) {
		return fmt.Errorf("%w; create catalog %s", err, name.Catalog)
	}
	return err
}

// unityLocation is a URI, as the server parses it.
func unityLocation(location string) string {
	scheme, rest, remote := strings.Cut(location, "://")
	if !remote {
		return (&url.URL{Scheme: "file", Path: location}).String()
	}
	bucket, path, _ := strings.Cut(rest, "/")
	return scheme + "://" + bucket + (&url.URL{Path: "/" + path}).EscapedPath()
}

// unityColumn is the API's ColumnInfo.
type unityColumn struct {
	Name           string `json:"name"`
	TypeName       string `json:"type_name"`
	TypeText       string `json:"type_text"`
	TypeJSON       string `json:"type_json"`
	Precision      int    `json:"type_precision"`
	Scale          int    `json:"type_scale"`
	Position       int    `json:"position"`
	Nullable       bool   `json:"nullable"`
	PartitionIndex *int   `json:"partition_index,omitempty"`
	Comment        string `json:"comment,omitempty"`
}

var unityTypeNames = map[delta.Kind]string{
	delta.Integer: "INT", delta.Decimal: "DECIMAL", delta.Struct: "STRUCT", delta.Array: "ARRAY", delta.Map: "MAP", delta.Other: "NULL",
}

func unityColumns(t Table, comments map[string]string) ([]unityColumn, error) {
	// The server wants each field whole, as the log has it.
	var schema struct{ Fields []json.RawMessage }
	data, err := t.Schema.MarshalJSON()
	if err = errors.Join(err, json.Unmarshal(data, &schema)); err != nil {
		return nil, err
	}
	columns := make([]unityColumn, len(t.Schema.Fields))
	for i, f := range t.Schema.Fields {
		c := unityColumn{
			Name: f.Name, TypeName: unityTypeNames[f.Type.Kind], TypeJSON: string(schema.Fields[i]),
			Precision: f.Type.Precision, Scale: f.Type.Scale, Position: i, Nullable: f.Nullable, Comment: comments[f.Name],
		}
		c.TypeText, _ = sparkDialect.spell(f.Type)
		if c.TypeName == "" {
			c.TypeName = strings.ToUpper(f.Type.String())
		}
		if at := slices.Index(t.Partitions, f.Name); at >= 0 {
			c.PartitionIndex = &at
		}
		columns[i] = c
	}
	return columns, nil
}
