package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestZerobusTokensOpenTheHTTPRoutes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	securityEditUsers(t, dir, securityPassword, "add", securityUser, "--write", "ok.*")
	post := func(s *server, route, contentType, body, authorization string) (int, map[string]any) {
		t.Helper()
		request, err := http.NewRequestWithContext(patient(t), http.MethodPost, s.http+route, strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{"Content-Type": {contentType}, "Authorization": {authorization}}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer func() { _ = response.Body.Close() }()
		var answer map[string]any
		_ = json.NewDecoder(response.Body).Decode(&answer) // Not every answer has a body.
		return response.StatusCode, answer
	}
	grant := func(s *server, password string) (int, map[string]any) {
		return post(s, "/oidc/v1/token", "application/x-www-form-urlencoded", "grant_type=client_credentials",
			"Basic "+base64.StdEncoding.EncodeToString([]byte(securityUser+":"+password)))
	}
	s := serve(t, dir, "--users=users.yaml")
	if code, answer := grant(s, securityWrong); code != http.StatusUnauthorized || answer["error"] != "invalid_client" {
		t.Errorf("a wrong password got %d %v", code, answer)
	}
	_, granted := grant(s, securityPassword)
	s.kill()

	s = serve(t, dir, "--users=users.yaml")
	insert := func(table string) int {
		code, _ := post(s, "/zerobus/v1/tables/"+table+"/insert", "application/json", "["+firstRecord+"]", fmt.Sprint("Bearer ", granted["access_token"]))
		return code
	}
	if own, other := insert("ok.s.t"), insert("other.s.t"); own != http.StatusOK || other != http.StatusForbidden {
		t.Errorf("after a restart the token got %d for its table, and %d for another", own, other)
	}
	securityEditUsers(t, dir, securityWrong, "password", securityUser)
	s.await("the token to end with its password", func() bool { return insert("other.s.t") == http.StatusUnauthorized })
}
