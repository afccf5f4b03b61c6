package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"lakeward/internal/config"
	"lakeward/internal/delta"
)

func serveHTTP(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyTheCatalogsOwnWordIsAMiss(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{404, "<html>no route</html>", "check the URL"},
		{404, `{"error_code":"ENDPOINT_NOT_FOUND"}`, "ENDPOINT_NOT_FOUND"},
		{200, "<html>log in</html>", "describes no table"},
		{401, `{"error_code":"X","message":"bad token hunter2"}`, "check the credentials"},
		{302, "", "302"},
		{200, strings.Repeat(" ", answerBytesMax+1), "more than"},
	} {
		url := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/again")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := connect(t, config.Catalogs{Kind: config.Unity, URL: url, Credentials: config.Credentials{Token: "hunter2"}}).Find(t.Context(), orders)
		if wantError(t, err, c.want); errors.Is(err, ErrMissing) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%d: got %v", c.status, err)
		}
	}
}

type memoMap map[string][]byte

func (m memoMap) Load(name string) ([]byte, error) { return m[name], nil }
func (m memoMap) Store(_ context.Context, name string, memo []byte) error {
	m[name] = memo
	return nil
}

// oneTable is a Unity Catalog with room for one table, whose call number failAt fails.
type oneTable struct {
	sync.Mutex
	table                object
	grants               string
	calls, failAt, drops int
	// ctx is that of the registrations.
	ctx context.Context
	// failLate lets the failing call take effect.
	failLate bool
	// before runs ahead of each call, and can refuse it.
	before func(call string) (refusal string)
}

func (u *oneTable) serve(w http.ResponseWriter, r *http.Request) {
	u.Lock()
	defer u.Unlock()
	if u.calls++; u.calls == u.failAt {
		if w.WriteHeader(http.StatusBadGateway); !u.failLate {
			return
		}
		w = httptest.NewRecorder()
	}
	var body object
	_ = json.NewDecoder(r.Body).Decode(&body)
	call := r.Method + " " + strings.Split(r.URL.Path, "/")[4]
	if u.before != nil {
		if code := u.before(call); code != "" {
			http.Error(w, `{"error_code":"`+code+`"}`, http.StatusBadRequest)
			return
		}
	}
	switch call {
	case "POST tables":
		if u.table.text("storage_location") == body.text("storage_location") {
			http.Error(w, "overlap", http.StatusForbidden)
			return
		} else if u.table != nil {
			http.Error(w, `{"error_code":"TABLE_ALREADY_EXISTS"}`, http.StatusBadRequest)
			return
		}
		u.table = body
		u.table.set("table_id", fmt.Sprint(u.calls))
	case "DELETE tables":
		u.table, u.grants, u.drops = nil, "", u.drops+1
	case "GET tables":
		if u.table == nil {
			http.Error(w, `{"error_code":"TABLE_NOT_FOUND"}`, http.StatusNotFound)
		} else {
			_ = json.NewEncoder(w).Encode(u.table)
		}
	case "PATCH permissions":
		u.grants = member[[]object](body, "changes")[0].text("principal")
	case "GET permissions":
		if u.grants != "" {
			_, _ = fmt.Fprintf(w, `{"privilege_assignments":[{"principal":%q,"privileges":["SELECT"]}]}`, u.grants)
		}
	}
}

// registered returns a catalog with an entry of one column, and a function that registers two, as a new process would.
func registered(t *testing.T) (*oneTable, memoMap, func() error) {
	u, memos := &oneTable{ctx: t.Context()}, memoMap{}
	settings := config.Catalogs{Kind: config.Unity, URL: serveHTTP(t, u.serve)}
	register := func(fields ...delta.Field) error {
		table := Table{Topic: "orders", Location: "s3://b/t", Schema: structOf(fields...), Memos: memos}
		return connect(t, settings).Register(u.ctx, Name{"main", "raw", "orders"}, table)
	}
	must(t, register(column("a", delta.Long)))
	return u, memos, func() error { return register(column("a", delta.Long), column("b", delta.Long)) }
}

func TestAReplacementLosesNothingWhicheverCallFails(t *testing.T) {
	const calls = 7
	for i := range 2 * calls {
		u, memos, register := registered(t)
		u.table.set("comment", "note")
		u.grants, u.failAt, u.failLate = "ada", u.calls+1+i/2, i%2 == 1
		wantError(t, register(), "502")
		must(t, register())
		must(t, register())
		columns := member[[]object](u.table, "columns")
		if u.table.text("comment") != "note" || u.grants != "ada" || len(columns) != 2 || u.drops != 1 || memos["main.raw.orders"] != nil {
			t.Errorf("case %d: %d drops left %s with grants for %q", i, u.drops, u.table, u.grants)
		}
	}
}

func TestAGrantThatIsRevokedBeforeTheDropStaysRevoked(t *testing.T) {
	u, _, register := registered(t)
	u.grants, u.failAt = "ada", u.calls+5
	wantError(t, register(), "DELETE")
	u.grants = ""
	if must(t, register()); u.grants != "" {
		t.Errorf("%s has a grant again", u.grants)
	}
}

func TestAnEntryThatCouldNotBeMadeAgainIsNotDropped(t *testing.T) {
	u, _, register := registered(t)
	u.before = func(call string) string { return map[string]string{"POST tables": "INVALID_ARGUMENT"}[call] }
	if wantError(t, register(), "INVALID_ARGUMENT"); u.table == nil {
		t.Error("the entry is gone")
	}
}

func TestAnEntryThatTakesThePlaceOfOursIsLeftAlone(t *testing.T) {
	u, _, register := registered(t)
	u.grants = "ada"
	u.before = func(call string) string {
		if call == "POST tables" {
			u.table.set("table_id", "theirs")
			u.table["properties"], u.grants = nil, ""
		}
		return ""
	}
	wantError(t, register(), "someone changed")
	if wantError(t, register(), "someone else made"); u.drops > 0 || u.grants != "" {
		t.Errorf("their entry was dropped %d times, and has grants for %q", u.drops, u.grants)
	}
}

func TestATrialThatSucceedsDoesNotStay(t *testing.T) {
	u, _, register := registered(t)
	u.before = func(call string) string {
		if call == "GET permissions" {
			u.table = nil
		}
		return ""
	}
	if must(t, register()); u.table.text("storage_location") != "s3://b/t" {
		t.Errorf("the entry is %s", u.table)
	}
}

func TestAStopDoesNotComeBetweenDropAndCreation(t *testing.T) {
	u, _, register := registered(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	u.ctx, u.before = ctx, func(call string) string {
		if call == "DELETE tables" {
			stop()
		}
		return ""
	}
	must(t, register())
}

func TestEntriesThatAreNotReplaced(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"properties", `{}`, "someone else made"},
		{"owner", `"ada"`, "another owner"},
		{"row_filter", `{"function_name":"f"}`, "row_filter"},
		{"columns", `[{"name":"a","mask":{"function_name":"f"}}]`, "mask"},
		{"table_type", `"MANAGED"`, "no external table"},
	} {
		u, _, register := registered(t)
		u.table[c.key] = json.RawMessage(c.value)
		if wantError(t, register(), c.want); u.drops > 0 {
			t.Errorf("an entry with %s %s was dropped", c.key, c.value)
		}
	}
}

func setAWS(t *testing.T, pairs ...string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range append([]string{
		"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key", "AWS_REGION=eu-west-1", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}, pairs...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Connecting sends nothing.
func TestGlueEndpoints(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(profile, []byte("[default]\nservices = s\n[services s]\nglue =\n  endpoint_url = http://profile\n"), 0o600))
	for variables, want := range map[string]string{
		"AWS_REGION=cn-north-1":                                                "https://glue.cn-north-1.amazonaws.com.cn",
		"AWS_USE_FIPS_ENDPOINT=true":                                           "https://glue-fips.eu-west-1.amazonaws.com",
		"AWS_CONFIG_FILE=" + profile:                                           "http://profile",
		"AWS_CONFIG_FILE=" + profile + " AWS_ENDPOINT_URL=http://all/":         "http://all",
		"AWS_ENDPOINT_URL=http://all AWS_ENDPOINT_URL_GLUE=http://own":         "http://own",
		"AWS_ENDPOINT_URL=http://all AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true": "https://glue.eu-west-1.amazonaws.com",
	} {
		setAWS(t, strings.Fields(variables)...)
		if got := connect(t, config.Catalogs{Kind: config.Glue}).api.(*glue).endpoint; got != want {
			t.Errorf("%s gives %s", variables, got)
		}
	}
}

func TestGlueCallsAreSignedAndTheirErrorsHoldNoSecret(t *testing.T) {
	url := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusBadRequest)
		message := fmt.Sprint(r.Header["X-Amz-Security-Token"], r.Header["Authorization"], string(body))
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": "com.amazon#InvalidSignatureException", "message": message})
	})
	setAWS(t, "AWS_ENDPOINT_URL="+url, "AWS_SESSION_TOKEN=hunter2")
	_, err := connect(t, config.Catalogs{Kind: config.Glue, Account: "123456789012"}).Find(t.Context(), orders)
	for _, want := range []string{"is InvalidSignatureException", "[xxxxx]", "/eu-west-1/glue/aws4_request", "123456789012"} {
		wantError(t, err, want)
	}
}
