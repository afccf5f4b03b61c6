package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"lakeward/internal/auth/authtest"
	"lakeward/internal/readers"
)

type srRow struct {
	N  int64 `avro:"n"`
	At struct {
		City string `avro:"city"`
	} `avro:"at"`
}

// srEncode frames a row of srVisit with franz-go's Serde.
func srEncode(id int, n int64) string {
	schema := hamba.MustParse(strings.Replace(srVisit("", 0).Schema, `"Place"`, srPlace.Schema, 1))
	var serde sr.Serde
	serde.Register(id, srRow{}, sr.EncodeFn(func(v any) ([]byte, error) { return hamba.Marshal(schema, v) }))
	row := srRow{N: n}
	row.At.City = "Oslo"
	return string(serde.MustEncode(row))
}

func srRegisterVisit(t testing.TB, c *sr.Client, subject string) sr.SubjectSchema {
	srCreate(t, c, "geo/place", srPlace)
	return srCreate(t, c, subject, srVisit("geo/place", 1))
}

func (s *server) srWantRows(table string, ns ...int64) {
	s.t.Helper()
	s.awaitRows(table, len(ns))
	var want []string
	for _, n := range ns {
		want = append(want, fmt.Sprintf("{%d {Oslo}}", n))
	}
	srWant(s.t, read[srRow](s, "", table)[0], want)
}

func (s *server) srWantRejected(table string, reasons ...string) {
	s.t.Helper()
	s.awaitRows(table+"~rejected", len(reasons))
	for i, row := range read[struct{ Reason string }](s, "reason", table+"~rejected")[0] {
		if i >= len(reasons) || !strings.Contains(row.Reason, reasons[i]) {
			s.t.Errorf("rejected record %d: %q; want %q", i, row.Reason, reasons)
		}
	}
}

func (s *server) srRun(args ...string) string {
	s.t.Helper()
	out, err := securityCommand(s.t, s.dir, "", append(args, "--server", s.http)...)
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

// srExisting returns the flags that make a server with srUsers another's registry.
func (s *server) srExisting() []string {
	password := writeFile(s.t, "password", "\ufeff"+authtest.Password("root")+"\r\n")
	return []string{"--registry-url", s.http + "/", "--registry-user=root", "--registry-password-file", password}
}

func TestRegistryDecodesAfterDeletionAndLoss(t *testing.T) {
	s, ctx := serve(t, t.TempDir()), patient(t)
	c := s.srClient()
	visit := srRegisterVisit(t, c, "t-value")
	s.produce("t", srEncode(visit.ID, 1), srEncode(5, 0))
	s.srWantRejected("t", "does not know it")
	s.srRun("pause", "t")
	s.produce("t", srEncode(visit.ID, 2))
	for _, subject := range []string{"t-value", "geo/place"} {
		for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
			srWant(t, srShow(c.DeleteSubject(ctx, subject, how)), "[1]")
		}
	}
	// The name and number of the reference now mean something else.
	srCreate(t, c, "geo/place", sr.Schema{Schema: `{"type":"fixed","name":"Place","size":5}`})
	s.kill()

	s = serve(t, s.dir)
	s.srRun("resume", "t")
	s.awaitRows("t", 2)
	s.stop()
	must(t, os.RemoveAll(filepath.Join(s.dir, "lakeward-data")))
	s = serve(t, s.dir)
	s.produce("t", srEncode(visit.ID, 3))
	s.srWantRows("t", 1, 2, 3)
	if again := srCreate(t, s.srClient(), "t-value", srVisit("geo/place", 1)); again.ID == visit.ID || again.GUID == visit.GUID {
		t.Errorf("the same text with another reference got the same name: %+v", again)
	}
}

func TestRegistryThatExists(t *testing.T) {
	existing := serve(t, t.TempDir(), srUsers(t))
	c := existing.srClient(srLogin("root"))
	visit := srRegisterVisit(t, c, "t-value")
	documented := srVisit("geo/place", 1)
	documented.Schema = strings.Replace(documented.Schema, `"fields"`, `"doc":"later","fields"`, 1)
	later := srCreate(t, c, "u-value", documented)
	flags := existing.srExisting()

	s := serve(t, t.TempDir(), flags...)
	if _, err := s.srClient().Subjects(patient(t)); err == nil || !strings.Contains(err.Error(), "built-in schema registry is off") {
		t.Errorf("the built-in registry: %v", err)
	}
	s.produce("t", srEncode(visit.ID, 1), srEncode(5, 0))
	s.srWantRejected("t", "does not know it")
	s.srRun("pause", "t")
	s.produce("t", srEncode(visit.ID, 2))
	s.kill()
	existing.stop()

	// Pending records tie the data directory to their registry.
	for _, other := range [][]string{nil, {"--registry-url", existing.http + "/other"}} {
		refused := launch(t, s.dir, binary, append([]string{"serve"}, other...)...)
		if refused.exitCode() == 0 || !strings.Contains(refused.stderr.String(), "may mean something else") {
			t.Errorf("a start with %q: %s", other, refused.stderr.String())
		}
	}
	s = serve(t, s.dir, "--registry-url", existing.http+"/moved", "--registry-name", existing.http)
	s.srRun("resume", "t")
	s.srWantRows("t", 1, 2)
	s.stop()

	s = serve(t, s.dir, flags...)
	s.produce("u", srEncode(later.ID, 3))
	s.await("the table to say why it waits", func() bool { return strings.Contains(s.get("/v1/tables"), "the schema registry cannot be reached") })
	s.produce("t", srEncode(visit.ID, 4))
	s.awaitRows("t", 3)
	s.kill()

	s = serve(t, s.dir, append(flags, "--registry-wait=100ms")...)
	s.awaitRows("u~rejected", 1)
	s.produce("u", srEncode(later.ID+1, 5))
	s.srWantRejected("u", "for more than 100ms", "for more than 100ms")
	serve(t, existing.dir, srUsers(t), "--http", strings.TrimPrefix(existing.http, "http://"))
	s.await("the registry's return", func() bool { return strings.Contains(s.stderr.String(), "answers again") })
	s.produce("u", srEncode(later.ID, 6))
	s.srWantRows("u", 6)
	s.stop()
	if strings.Contains(s.stdout.String()+s.stderr.String(), authtest.Password("root")) {
		t.Error("the server printed the password")
	}

	// Once drained it may change, and then the other's ids mean nothing.
	s = serve(t, s.dir)
	s.produce("v", srEncode(visit.ID, 7))
	s.srWantRejected("v", "does not know it")
}

func TestRegistryCopyPreservesIDs(t *testing.T) {
	existing, s, ctx := serve(t, t.TempDir(), srUsers(t)), serve(t, t.TempDir()), patient(t)
	from, to := existing.srClient(srLogin("root")), s.srClient()
	must(t, from.SetMode(ctx, sr.ModeImport)[0].Err)
	for _, v := range []sr.SubjectSchema{
		{Subject: "z/place 1%", ID: 1, Version: 4, Schema: srPlace},
		{Subject: "t-value", ID: 2, Version: 1, Schema: srRecord("old:string")},
		{Subject: "t-value", ID: 9, Version: 3, Schema: srVisit("z/place 1%", 4)},
		{Subject: "p-value", ID: 4, Version: 1, Schema: srProto("message A { optional int32 a = 1; }")},
		{Subject: "gone", ID: 1, Version: 1, Schema: srPlace},
	} {
		srWant(t, srShow(from.RegisterSchema(ctx, v.Subject, v.Schema, v.ID, v.Version)), v.ID)
	}
	must(t, from.SetMode(ctx, sr.ModeReadWrite)[0].Err)
	srCreate(t, from, "j-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`})
	must(t, from.DeleteSchema(ctx, "t-value", 1, sr.SoftDelete))
	srWant(t, srShow(from.DeleteSubject(ctx, "gone", sr.SoftDelete)), "[1]")
	must(t, from.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatFull}, "", "t-value")[1].Err)

	copyAll := append([]string{"import-schemas"}, existing.srExisting()...)
	for range 2 {
		if out := s.srRun(copyAll...); !strings.Contains(out, "versions 6, subjects 5") {
			t.Errorf("the copy said %s", out)
		}
		for _, params := range [][]sr.Param{nil, {sr.ShowDeleted}} {
			srWant(t, srShow(to.AllSchemas(sr.WithParams(ctx, params...))), srShow(from.AllSchemas(sr.WithParams(ctx, params...))))
		}
	}
	srWant(t, []any{to.Compatibility(ctx)[0].Level, to.Compatibility(ctx, "t-value")[0].Level, srCode(to.Mode(ctx, "t-value")[0].Err)}, "[FULL FULL 40409]")
	s.produce("t", srEncode(9, 1))
	s.srWantRows("t", 1)

	srCreate(t, to, "clash", srRecord("here:long"))
	srCreate(t, from, "clash", srRecord("there:long"))
	fresh := srCreate(t, from, "fresh", srRecord())
	if out, err := securityCommand(t, s.dir, "", append(copyAll, "--server", s.http)...); err == nil || !strings.Contains(out, `not copied: version 1 of subject "clash"`) {
		t.Errorf("a copy with a clash: %v\n%s", err, out)
	}
	srWant(t, srShow(to.SchemaByVersion(ctx, "fresh", 1)), fresh)
}

func TestRegistryServesConfluentKafka(t *testing.T) {
	for _, login := range []string{"", "root:" + authtest.Password("root")} {
		var flags []string
		if login != "" {
			flags = []string{srUsers(t)}
		}
		s := serve(t, t.TempDir(), flags...)
		readers.Run(t, "testdata/registry_client.py", s.http, s.kafka, login, "writer:"+authtest.Password("writer"))
		s.srWantRows("ok", 1, 2)
	}
}
