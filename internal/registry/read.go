package registry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"lakeward/internal/auth"
	"lakeward/internal/schemas"
)

// listedMax is the most schemas, with their texts, in one answer.
const listedMax = 1000

// plainText is an answer that is not encoded as JSON.
type plainText string

// show describes a schema as a version of a subject, or alone if v is zero.
func (c *call) show(s *stored, v version) (Schema, error) {
	text, err := c.parser.text(c.ctx, s, strings.ToLower(c.query.Get("format")))
	shown := Schema{
		Subject: v.Subject, Version: v.Number, Deleted: v.Deleted,
		ID: s.ID, GUID: s.GUID.String(), Kind: s.Kind, Text: text, Metadata: s.Metadata, RuleSet: s.RuleSet,
	}
	for _, p := range s.References {
		shown.References = append(shown.References, p.Reference)
	}
	return shown, err
}

// page applies offset and limit, and never returns nil.
func page[T any](c *call, all []T) []T {
	offset, _ := strconv.Atoi(c.query.Get("offset"))
	all = all[min(max(offset, 0), len(all)):]
	if limit, err := strconv.Atoi(c.query.Get("limit")); err == nil && limit >= 0 {
		all = all[:min(limit, len(all))]
	}
	return append([]T{}, all...)
}

func (c *call) deletedOnly() bool { return c.flag("deletedOnly") || c.flag("deleted_only") }

// readable lists the subjects that the caller may see and asks for.
func (c *call) readable() []string {
	prefix := strings.TrimPrefix(strings.TrimPrefix(c.query.Get("subjectPrefix"), ":*:"), defaultContext)
	return slices.DeleteFunc(c.state.names(), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || c.may(auth.Read, name) != nil
	})
}

func (c *call) listSubjects() (any, error) {
	return page(c, slices.DeleteFunc(c.readable(), func(name string) bool {
		live := len(c.state.versions(name, false)) > 0
		if c.deletedOnly() {
			return live
		}
		return !live && !c.flag("deleted")
	})), nil
}

func (c *call) listVersions() (any, error) {
	versions := c.state.versions(c.subject, c.flag("deleted") || c.deletedOnly())
	if len(versions) == 0 {
		return nil, noSubject(c.subject)
	}
	return page(c, numbers(slices.DeleteFunc(versions, func(v version) bool { return c.deletedOnly() && !v.Deleted }))), nil
}

func (c *call) listSchemas() (any, error) {
	var versions []version
	for _, name := range c.readable() {
		own := c.state.versions(name, c.flag("deleted"))
		if c.flag("latestOnly") {
			own = own[max(0, len(own)-1):]
		}
		versions = append(versions, own...)
	}
	versions = page(c, versions)
	listed, sizeBytes := []Schema{}, 0
	for _, v := range versions[:min(len(versions), listedMax)] {
		shown, err := c.show(c.state.byID(v.ID), v)
		if err != nil {
			return nil, err
		}
		if sizeBytes += len(shown.Text) + len(shown.Metadata) + len(shown.RuleSet); sizeBytes > checkedBytesMax {
			return nil, refuse(codeNotPermitted, "these schemas are more than %d bytes; ask for fewer with limit and offset", checkedBytesMax)
		}
		listed = append(listed, shown)
	}
	return listed, nil
}

func (c *call) namedVersion() (version, error) {
	number, err := c.number()
	if err != nil {
		return version{}, err
	}
	return c.state.version(c.subject, number, c.flag("deleted"))
}

func (c *call) getVersion() (any, error) {
	v, err := c.namedVersion()
	if err != nil {
		return nil, err
	}
	return c.show(c.state.byID(v.ID), v)
}

// onlyText turns a route that shows a schema into one that gives its text.
func onlyText(get handler) handler {
	return func(c *call) (any, error) {
		shown, err := get(c)
		if err != nil {
			return nil, err
		}
		return plainText(shown.(Schema).Text), nil
	}
}

func (c *call) referencedBy() (any, error) {
	v, err := c.namedVersion()
	if err != nil {
		return nil, err
	}
	return page(c, c.state.referringTo(v)), nil
}

func (c *call) latestWithMetadata() (any, error) {
	keys, values := c.query["key"], c.query["value"]
	versions := c.state.versions(c.subject, c.flag("deleted"))
	if len(versions) == 0 {
		return nil, noSubject(c.subject)
	}
	for _, v := range slices.Backward(versions) {
		var metadata struct{ Properties map[string]string }
		schema := c.state.byID(v.ID)
		matches := json.Unmarshal(schema.Metadata, &metadata) == nil && len(keys) == len(values)
		for i, key := range keys {
			matches = matches && metadata.Properties[key] == values[i]
		}
		if matches {
			return c.show(schema, v)
		}
	}
	return nil, noSchema("with that metadata")
}

// namedSchema finds the schema of the path's id or GUID, and those of its uses,
// deleted ones too, that the caller may see. There is at least one.
func (c *call) namedSchema() (*stored, []version, error) {
	text := cmp.Or(c.PathValue("id"), c.PathValue("guid"))
	var schema *stored
	if id, err := strconv.ParseInt(c.PathValue("id"), 10, 32); err == nil {
		schema = c.state.byID(int32(id))
	} else if guid, err := uuid.Parse(c.PathValue("guid")); err == nil {
		schema = c.state.find(schemas.Ref{GUID: guid})
	}
	var uses []version
	if schema != nil {
		uses = c.state.usesOf(schema.ID, true)
	}
	if len(uses) == 0 {
		return nil, nil, noSchema(text[:min(len(text), 40)])
	}
	if uses = slices.DeleteFunc(uses, func(v version) bool { return c.may(auth.Read, v.Subject) != nil }); len(uses) == 0 {
		return nil, nil, refuse(CodeForbidden, "not allowed: user %q has no right on a topic that uses schema %s; 'lakeward user grant' gives it", c.principal.Name(), text)
	}
	return schema, uses, nil
}

func (c *call) getSchema() (any, error) {
	schema, _, err := c.namedSchema()
	if err != nil {
		return nil, err
	}
	return c.show(schema, version{})
}

func (c *call) idsOfGUID() (any, error) {
	schema, _, err := c.namedSchema()
	if err != nil {
		return nil, err
	}
	return []map[string]any{{"context": ".", "id": schema.ID}}, nil
}

func (c *call) subjectsOfSchema() (any, error) {
	_, uses, err := c.namedSchema()
	var names []string
	for _, v := range uses {
		if !v.Deleted || c.flag("deleted") {
			names = append(names, v.Subject)
		}
	}
	return page(c, slices.Compact(names)), err
}

func (c *call) versionsOfSchema() (any, error) {
	_, uses, err := c.namedSchema()
	var listed []Schema
	for _, v := range uses {
		if !v.Deleted || c.flag("deleted") {
			listed = append(listed, Schema{Subject: v.Subject, Version: v.Number})
		}
	}
	return page(c, listed), err
}
