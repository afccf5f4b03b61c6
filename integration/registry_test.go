package integration

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/auth"
	"lakeward/internal/auth/authtest"
)

func (s *server) srClient(options ...sr.ClientOpt) *sr.Client {
	client, err := sr.NewClient(append(options, sr.URLs(s.http))...)
	must(s.t, err)
	return client
}

func srLogin(name string) sr.ClientOpt { return sr.BasicAuth(name, authtest.Password(name)) }

func srUsers(t testing.TB) string {
	return "--users=" + authtest.UsersFile(t,
		auth.User{Name: "root", Admin: []string{"*"}}, auth.User{Name: "writer", Write: []string{"ok*"}},
		auth.User{Name: "reader", Read: []string{"ok*"}}, auth.User{Name: "owner", Admin: []string{"ok*"}}, auth.User{Name: "idle"})
}

// srRecord is an Avro record with fields like "a:long" and "b:long=0".
func srRecord(fields ...string) sr.Schema {
	var texts []string
	for _, field := range fields {
		field, fallback, optional := strings.Cut(field, "=")
		name, kind, _ := strings.Cut(field, ":")
		text := fmt.Sprintf(`{"name":%q,"type":%q`, name, kind)
		if optional {
			text += `,"default":` + fallback
		}
		texts = append(texts, text+"}")
	}
	return sr.Schema{Schema: `{"type":"record","name":"Row","fields":[` + strings.Join(texts, ",") + `]}`}
}

func srProto(body string) sr.Schema {
	return sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto2"; ` + body}
}

var srPlace = sr.Schema{Schema: `{"type":"record","name":"Place","fields":[{"name":"city","type":"string"}]}`}

// srVisit refers to srPlace.
func srVisit(subject string, version int) sr.Schema {
	schema := srRecord("n:long", "at:Place")
	schema.References = []sr.SchemaReference{{Name: "Place", Subject: subject, Version: version}}
	return schema
}

func srCode(err error) int {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		if refusal.ErrorCode == 0 {
			return refusal.StatusCode
		}
		return refusal.ErrorCode
	} else if err != nil {
		return -1
	}
	return 0
}

// srShow prints a call's result, or its error code.
func srShow[T any](value T, err error) string {
	if err != nil {
		return fmt.Sprint("error ", srCode(err))
	}
	return fmt.Sprint(value)
}

func srWant(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func srCreate(t testing.TB, client *sr.Client, subject string, schema sr.Schema) sr.SubjectSchema {
	t.Helper()
	created, err := client.CreateSchema(patient(t), subject, schema)
	must(t, err)
	return created
}

func TestRegistryServesFranzGo(t *testing.T) {
	t.Run("anonymous", func(t *testing.T) { srEveryCall(t, serve(t, t.TempDir()).srClient()) })
	t.Run("authenticated", func(t *testing.T) { srEveryCall(t, serve(t, t.TempDir(), srUsers(t)).srClient(srLogin("root"))) })
}

func srEveryCall(t *testing.T, c *sr.Client) {
	const odd = "../geo/é 100%25.v1?#/place.proto"
	ctx := patient(t)
	with := func(params ...sr.Param) context.Context { return sr.WithParams(ctx, params...) }
	srWant(t, srShow(c.SupportedTypes(ctx)), "[AVRO PROTOBUF JSON]")
	srWant(t, srShow(c.Contexts(ctx)), "[.]")
	srWant(t, srShow(c.Subjects(ctx)), "[]")

	place := srCreate(t, c, odd, srPlace)
	visit := srCreate(t, c, "t-value", srVisit(odd, -1))
	one, two := srCreate(t, c, "u-value", srRecord("a:long")), srCreate(t, c, "u-value", srRecord("a:long", "b:long=0"))
	srWant(t, []any{place.Subject, visit.References, two.Version}, []any{odd, srVisit(odd, 1).References, 2})
	srWant(t, srCreate(t, c, "v-key", srRecord("a:long")).ID, one.ID)
	srWant(t, srShow(c.Subjects(ctx)), []string{odd, "t-value", "u-value", "v-key"})
	srWant(t, srShow(c.Subjects(with(sr.SubjectPrefix("u")))), "[u-value]")
	srWant(t, srShow(c.Subjects(with(sr.Offset(1), sr.Limit(2)))), "[t-value u-value]")
	srWant(t, srShow(c.SubjectVersions(ctx, "u-value")), "[1 2]")
	srWant(t, srShow(c.SchemaByVersion(ctx, "u-value", -1)), two)
	srWant(t, srShow(c.SchemaByID(ctx, visit.ID)), visit.Schema)
	srWant(t, srShow(c.SchemaByGUID(ctx, one.GUID)), sr.SubjectSchema{ID: one.ID, GUID: one.GUID, Schema: one.Schema})
	srWant(t, srShow(c.SchemaIDsByGUID(ctx, one.GUID)), []sr.ContextID{{Context: ".", ID: one.ID}})
	srWant(t, srShow(c.SchemaTextByID(ctx, place.ID)), srPlace.Schema)
	srWant(t, srShow(c.SchemaTextByVersion(ctx, odd, 1)), srPlace.Schema)
	srWant(t, srShow(c.SubjectsByID(ctx, one.ID)), "[u-value v-key]")
	srWant(t, srShow(c.SchemaVersionsByID(ctx, one.ID)), "[{u-value 1} {v-key 1}]")
	srWant(t, srShow(c.Schemas(ctx, "u-value")), []sr.SubjectSchema{one, two})
	srWant(t, srShow(c.AllSchemas(with(sr.SubjectPrefix("u"), sr.LatestOnly))), []sr.SubjectSchema{two})
	srWant(t, srShow(c.SchemaReferences(ctx, odd, 1)), []sr.SubjectSchema{visit})
	spaced := sr.Schema{Schema: "\ufeff" + `{ "fields": [{"type": "long", "name": "a"}],` + "\r\n" + `"name": "Row", "type": "record"}` + "\n"}
	srWant(t, srShow(c.LookupSchema(with(sr.Normalize), "u-value", spaced)), one)
	srWant(t, srShow(c.RegisterSchema(ctx, "u-value", spaced, -1, -1)), one.ID)

	srWant(t, srShow(c.SubjectVersions(ctx, "none")), "error 40401")
	srWant(t, srShow(c.SchemaByVersion(ctx, "u-value", 3)), "error 40402")
	srWant(t, srShow(c.SchemaByVersion(ctx, "u-value", 0)), "error 42202")
	srWant(t, srShow(c.SchemaByID(ctx, 1)), "error 40403")
	srWant(t, srShow(c.LookupSchema(ctx, "u-value", srPlace)), "error 40403")
	srWant(t, srShow(c.CreateSchema(ctx, "w", sr.Schema{Schema: "{"})), "error 42201")
	srWant(t, srShow(c.CreateSchema(ctx, "w", srVisit(odd, 9))), "error 42201")
	srWant(t, srShow(c.CreateSchema(ctx, ":.other:w", srPlace)), "error 42208")
	srWant(t, srShow(c.CreateSchema(ctx, "u-value", srRecord("a:string"))), "error 409")
	srWant(t, srShow(c.CreateSchema(ctx, "u-value", srProto("message A {}"))), "error 409")
	if result, err := c.CheckCompatibility(with(sr.Verbose), "u-value", 1, srRecord("z:long")); err != nil || result.Is || !strings.Contains(result.Messages[0], "z") {
		t.Errorf("a field without a default: %+v, %v", result, err)
	}

	srWant(t, c.Compatibility(ctx)[0].Level, "BACKWARD")
	srWant(t, srCode(c.Compatibility(ctx, "u-value")[0].Err), 40408)
	srWant(t, c.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFull})[0].Level, "FULL")
	srWant(t, c.Compatibility(with(sr.DefaultToGlobal), "u-value")[0].Level, "FULL")
	must(t, c.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone, Normalize: true}, odd)[0].Err)
	srWant(t, c.Compatibility(ctx, odd), []sr.CompatibilityResult{{Subject: odd, Level: sr.CompatNone, Normalize: true}})
	srWant(t, srCode(c.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone, Alias: "x"}, odd)[0].Err), 42205)
	srWant(t, []any{c.ResetCompatibility(ctx, odd)[0].Level, c.ResetCompatibility(ctx)[0].Level, c.Compatibility(ctx)[0].Level}, "[NONE FULL BACKWARD]")

	srWant(t, []any{c.Mode(ctx)[0].Mode, srCode(c.Mode(ctx, "w")[0].Err)}, "[READWRITE 40409]")
	srWant(t, c.SetMode(ctx, sr.ModeReadOnly, "u-value")[0].Mode, "READONLY")
	srWant(t, srShow(c.RegisterSchema(ctx, "u-value", srRecord(), -1, -1)), "error 42205")
	srWant(t, srShow(c.RegisterSchema(ctx, "u-value", one.Schema, -1, -1)), one.ID)
	srWant(t, srShow(c.DeleteSubject(ctx, "u-value", sr.SoftDelete)), "error 42205")
	srWant(t, c.ResetMode(ctx, "u-value")[0].Mode, "READONLY")
	srWant(t, srShow(c.RegisterSchema(ctx, "w", srRecord(), 7, 3)), "error 42205")
	srWant(t, srCode(c.SetMode(ctx, sr.ModeImport)[0].Err), 42205)
	must(t, c.SetMode(ctx, sr.ModeImport, "w")[0].Err)
	imported, err := c.CreateSchemaWithIDAndVersion(ctx, "w", sr.Schema{Schema: `"string"`}, 7, 3)
	// The GUID is the MD5 of the text, as in Confluent's registry.
	srWant(t, []any{imported.ID, imported.Version, imported.GUID, err}, "[7 3 095d71cf-1255-6b9d-5e33-0ad575b3df5d <nil>]")
	srWant(t, srShow(c.RegisterSchema(ctx, "w", srPlace, 7, 4)), "error 42205")
	srWant(t, srShow(c.RegisterSchema(ctx, "w", srPlace, 8, 3)), "error 42205")
	srWant(t, srShow(c.RegisterSchema(ctx, "w", srPlace, -1, -1)), "error 42205")

	srWant(t, srShow(c.DeleteSubject(ctx, odd, sr.SoftDelete)), "error 42206")
	srWant(t, srCode(c.DeleteSchema(ctx, "u-value", 2, sr.HardDelete)), 40407)
	must(t, c.DeleteSchema(ctx, "u-value", -1, sr.SoftDelete))
	srWant(t, srCode(c.DeleteSchema(ctx, "u-value", 2, sr.SoftDelete)), 40406)
	srWant(t, []string{srShow(c.SubjectVersions(ctx, "u-value")), srShow(c.SubjectVersions(with(sr.ShowDeleted), "u-value")), srShow(c.SubjectVersions(with(sr.DeletedOnly), "u-value"))}, "[[1] [1 2] [2]]")
	srWant(t, srShow(c.SchemaByID(ctx, two.ID)), two.Schema)
	srWant(t, srShow(c.LookupSchema(ctx, "u-value", two.Schema)), "error 40403")
	srWant(t, srShow(c.LookupSchema(with(sr.ShowDeleted), "u-value", two.Schema)), two)
	must(t, c.DeleteSchema(ctx, "u-value", 2, sr.HardDelete))
	srWant(t, srShow(c.SchemaByID(ctx, two.ID)), "error 40403")
	srWant(t, srShow(c.DeleteSubject(ctx, "t-value", sr.HardDelete)), "error 40405")
	srWant(t, srShow(c.DeleteSubject(ctx, "t-value", sr.SoftDelete)), "[1]")
	srWant(t, srShow(c.DeleteSubject(ctx, "t-value", sr.SoftDelete)), "error 40404")
	srWant(t, srShow(c.Subjects(with(sr.DeletedOnly))), "[t-value]")
	srWant(t, srShow(c.DeleteSubject(ctx, odd, sr.SoftDelete)), "[1]")
	srWant(t, srShow(c.DeleteSubject(ctx, "t-value", sr.HardDelete)), "[1]")
	srWant(t, srShow(c.Subjects(with(sr.ShowDeleted))), []string{odd, "u-value", "v-key", "w"})

	ruled := srRecord("a:long")
	ruled.SchemaMetadata = &sr.SchemaMetadata{Properties: map[string]string{"owner": "me"}}
	first := srCreate(t, c, "ruled", ruled)
	srWant(t, srShow(c.RegisterSchema(ctx, "ruled", srRecord("a:long"), -1, -1)), first.ID)
	if next := srCreate(t, c, "ruled", srRecord()); first.ID == one.ID || !reflect.DeepEqual(next.SchemaMetadata, ruled.SchemaMetadata) {
		t.Errorf("metadata must make a schema its own, and be inherited: %+v, %+v", first, next)
	}
}

func TestRegistryCompatibilityLevels(t *testing.T) {
	c, ctx := serve(t, t.TempDir()).srClient(), patient(t)
	protobuf := func(fields string) sr.Schema { return srProto("message Row { " + fields + " }") }
	// Each history ends in the candidate. The ways are those in which it fits: backward
	// and forward with the latest version, and in capitals with all.
	histories := []struct {
		ways    string
		schemas []sr.Schema
	}{
		{"bfBF", []sr.Schema{srRecord("a:int"), srRecord("a:int", "b:int=0")}},
		{"bB", []sr.Schema{srRecord("a:int"), srRecord("a:long")}},
		{"fF", []sr.Schema{srRecord("a:int"), srRecord("a:int", "b:int")}},
		{"", []sr.Schema{srRecord("a:int"), srRecord("a:string")}},
		{"bfF", []sr.Schema{srRecord(), srRecord("a:int=0"), srRecord("a:int")}},
		{"bfB", []sr.Schema{srRecord("a:int"), srRecord("a:int=0"), srRecord()}},
		{"bfBF", []sr.Schema{protobuf("optional int32 a = 1;"), protobuf("optional int32 a = 1; optional string b = 2;")}},
		{"bB", []sr.Schema{protobuf(""), srProto("message Row {} message Other {}")}},
		{"fF", []sr.Schema{srProto("message Row {} message Other {}"), protobuf("")}},
		{"", []sr.Schema{protobuf("optional int32 a = 1;"), protobuf("optional string a = 1;")}},
		{"bf", []sr.Schema{protobuf("optional int32 a = 1;"), protobuf(""), protobuf("optional string a = 1;")}},
	}
	for level, needs := range map[sr.CompatibilityLevel]string{
		sr.CompatNone: "", sr.CompatBackward: "b", sr.CompatForward: "f", sr.CompatFull: "bf",
		sr.CompatBackwardTransitive: "B", sr.CompatForwardTransitive: "F", sr.CompatFullTransitive: "BF",
	} {
		for i, h := range histories {
			subject, last := fmt.Sprint(level, i), len(h.schemas)-1
			must(t, c.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, subject)[0].Err)
			for _, schema := range h.schemas[:last] {
				srCreate(t, c, subject, schema)
			}
			must(t, c.SetCompatibility(ctx, sr.SetCompatibility{Level: level}, subject)[0].Err)
			fits := !slices.ContainsFunc([]rune(needs), func(way rune) bool { return !strings.ContainsRune(h.ways, way) })
			result, err := c.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -2, h.schemas[last])
			must(t, err)
			_, err = c.RegisterSchema(ctx, subject, h.schemas[last], -1, -1)
			if result.Is != fits || (len(result.Messages) == 0) != fits || srCode(err) != map[bool]int{false: 409}[fits] {
				t.Errorf("%v, history %d: want compatible %v; got %+v and %v", level, i, fits, result, err)
			}
		}
	}
}

func TestRegistryRights(t *testing.T) {
	s, ctx := serve(t, t.TempDir(), srUsers(t)), patient(t)
	root := s.srClient(srLogin("root"))
	own, secret := srCreate(t, root, "ok-value", srRecord("a:long")), srCreate(t, root, "secret-value", srPlace)
	level := sr.SetCompatibility{Level: sr.CompatBackward}
	second := func(_ any, err error) error { return err }
	for _, test := range []struct {
		what, allowed string
		do            func(*sr.Client) error
	}{
		{"register", "root owner writer", func(c *sr.Client) error { return second(c.CreateSchema(ctx, "ok-key", srRecord())) }},
		{"register an import", "root owner writer", func(c *sr.Client) error { return second(c.CreateSchema(ctx, "a/b.proto", srRecord())) }},
		{"register elsewhere", "root", func(c *sr.Client) error { return second(c.CreateSchema(ctx, "secret-key", srRecord())) }},
		{"refer elsewhere", "root", func(c *sr.Client) error { return second(c.CreateSchema(ctx, "ok2-value", srVisit("secret-value", 1))) }},
		{"give an id", "root", func(c *sr.Client) error { return second(c.RegisterSchema(ctx, "ok-value", own.Schema, own.ID, 1)) }},
		{"look up", "root owner writer reader", func(c *sr.Client) error { return second(c.LookupSchema(ctx, "ok-value", own.Schema)) }},
		{"get by id", "root owner writer reader", func(c *sr.Client) error { return second(c.SchemaByID(ctx, own.ID)) }},
		{"get another's id", "root", func(c *sr.Client) error { return second(c.SchemaByID(ctx, secret.ID)) }},
		{"get another's GUID", "root", func(c *sr.Client) error { return second(c.SchemaByGUID(ctx, secret.GUID)) }},
		{"configure", "root owner", func(c *sr.Client) error { return c.SetCompatibility(ctx, level, "ok-value")[0].Err }},
		{"configure an import", "root", func(c *sr.Client) error { return c.SetCompatibility(ctx, level, "a/b.proto")[0].Err }},
		{"configure all", "root", func(c *sr.Client) error { return c.SetCompatibility(ctx, level)[0].Err }},
		{"set a mode", "root owner", func(c *sr.Client) error { return c.SetMode(ctx, sr.ModeReadWrite, "ok-value")[0].Err }},
		{"delete", "root owner", func(c *sr.Client) error {
			srCreate(t, root, "ok3-value", srRecord())
			return second(c.DeleteSubject(ctx, "ok3-value", sr.SoftDelete))
		}},
	} {
		srWant(t, srCode(test.do(s.srClient())), 401)
		for _, user := range []string{"root", "owner", "writer", "reader", "idle"} {
			if got, want := srCode(test.do(s.srClient(srLogin(user)))), map[bool]int{false: 40301}[strings.Contains(test.allowed, user)]; got != want {
				t.Errorf("%s as %s: code %d, want %d", test.what, user, got, want)
			}
		}
	}
	srWant(t, srShow(s.srClient(srLogin("reader")).Subjects(ctx)), "[a/b.proto ok-key ok-value ok2-value ok3-value]")
}
