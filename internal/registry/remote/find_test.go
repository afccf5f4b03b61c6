package remote

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/auth"
	"lakeward/internal/registry"
	"lakeward/internal/schemas"
)

func TestFindFollowsTheLatestAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{}
		f.answers.Store("/schemas/ids/1", intAnswer)
		f.answers.Store("/schemas/ids/2", intAnswer)
		f.answers.Store("/subjects/a-value/versions/latest", `200 {"id":1,"version":1,"schema":"x"}`)
		r, _ := open(t, vfs.NewMem(), f, "a")
		latest := registry.Query{Subject: "a-value"}
		wantID := func(id int32) {
			t.Helper()
			if found, err := r.Find(t.Context(), auth.Anonymous, latest); err != nil || found.ID != id || found.Source == nil {
				t.Errorf("got %+v, %v; want id %d", found, err, id)
			}
		}
		wantID(1)
		f.answers.Store("/subjects/a-value/versions/latest", `200 {"id":2,"version":2,"schema":"x"}`)
		wantID(1)
		time.Sleep(answerAgeMax)
		wantID(2)
		if _, err := r.Find(t.Context(), auth.NewPrincipal("b", auth.Grants{Write: []string{"b"}}), latest); registry.CodeOf(err) != registry.CodeForbidden {
			t.Errorf("a stranger got %v", err)
		}

		f.hangs.Store(true)
		time.Sleep(answerAgeMax)
		unknown := make(chan error)
		go func() {
			_, err := r.Find(t.Context(), auth.Anonymous, registry.Query{Subject: "b-value"})
			unknown <- err
		}()
		synctest.Wait()
		started := time.Now()
		if wantID(2); time.Since(started) > 0 {
			t.Error("a known schema waited for another's look-up")
		}
		if err := <-unknown; !errors.Is(err, schemas.ErrUnreachable) || strings.Contains(err.Error(), "registry.invalid") {
			t.Errorf("got %v; want an outage, without the registry's address", err)
		}
		wantID(2)
	})
}

func TestAnIDIsServedOnlyToThoseWhoMayReadOneOfItsSubjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{}
		f.answers.Store("/schemas/ids/1", intAnswer)
		f.answers.Store("/schemas/ids/1/versions", `200 [{"subject":"secret-value","version":1},{"subject":"a-value","version":3}]`)
		f.answers.Store("/schemas/ids/2/versions", `404 {"error_code":40403,"message":"no such schema"}`)
		r, _ := open(t, vfs.NewMem(), f, "a")
		find := func(user string, id int32) (registry.Found, error) {
			return r.Find(t.Context(), auth.NewPrincipal(user, auth.Grants{Write: []string{user}}), registry.Query{ID: id})
		}
		if found, err := find("a", 1); err != nil || found.Source == nil {
			t.Errorf("its owner got %+v, %v", found, err)
		}
		for id, want := range map[int32]string{1: "Schema 1 not found", 2: "Schema 2 not found"} {
			if found, err := find("b", id); found.Source != nil || registry.CodeOf(err) != registry.CodeNoSchema || err.Error() != want {
				t.Errorf("a stranger got %+v, %v", found, err)
			}
		}
	})
}
