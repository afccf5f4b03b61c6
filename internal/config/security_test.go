package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"lakeward/internal/auth"
)

func TestDocsListEverySecuritySetting(t *testing.T) {
	isSecret := func(s setting) bool { return s.usage == "" }
	listsSettings(t, "security.md", slices.DeleteFunc(slices.Clone(securitySettings), isSecret))
	for _, s := range securitySettings {
		if isSecret(s) && slices.Contains(append(NodeSettings(), ServerFlags...), s.name) {
			t.Errorf("the secret %s is a flag", s.name)
		}
	}
}

func TestSecuritySettings(t *testing.T) {
	got := mustLoad(t, `{users: /u, tls_cert: /c, tls_key: /k, tls_client_ca: /a, oidc_issuer: i, oidc_audience: a, oidc_name_claim: azp,
session_lifetime: 1h, open_metrics: yes, http_hosts: "a.example, b.example", server_user: u, server_password_file: /p, server_token_file: /t,
server_ca: /sa, server_cert: /sc, server_key: /sk}`, []string{"LAKEWARD_SERVER_PASSWORD=p", "LAKEWARD_SERVER_TOKEN=t"}).Security
	want := Security{
		Guard: auth.Options{
			UsersFile: "/u", CertificateFile: "/c", KeyFile: "/k", ClientCAFile: "/a", Issuer: "i", Audience: "a", NameClaim: "azp", SessionLifetime: time.Hour,
		},
		OpenMetrics: true, HTTPHosts: []string{"a.example", "b.example"},
		Client: Credentials{User: "u", Password: "p", PasswordFile: "/p", Token: "t", TokenFile: "/t", CAFile: "/sa", CertificateFile: "/sc", KeyFile: "/sk"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// Nothing here binds an address.
func TestSecurityChecks(t *testing.T) {
	const secured = " --tls-cert=c --tls-key=k"
	for args, want := range map[string]string{
		"--kafka=localhost:1 --http=[::1]:2":                "fine",
		"--kafka=127.0.0.2:1 --users=u":                     "fine",
		"--kafka=0.0.0.0:1":                                 "error --kafka 0.0.0.0:1 is open to other machines",
		"--http=:1":                                         "error --http :1 is open to other machines",
		"--http=[::]:1" + secured:                           "error --http [::]:1 is open",
		"--kafka=localhost.example:1":                       "error --kafka localhost.example:1 is open",
		"--kafka=:1 --http=:2 --allow-anonymous":            "fine",
		"--kafka=:1 --http=:2 --users=u" + secured:          "fine",
		"--http=:2 --users=u":                               "warning passwords and tokens can cross the network",
		"--users=":                                          `error --users "": not a file`,
		"--users=u --allow-anonymous":                       "error --users refuses anonymous",
		"--tls-cert=c":                                      "error --tls-cert and --tls-key go together",
		"--tls-cert=c --tls-key=-----BEGIN/secret":          "error --tls-key holds PEM text",
		"--users=u --tls-client-ca=a":                       "error --tls-client-ca needs TLS",
		"--tls-client-ca=a" + secured:                       "error --tls-client-ca, --oidc-issuer and --session-lifetime need --users",
		"--users=u --oidc-issuer=https://localhost":         "error --oidc-issuer and --oidc-audience",
		"--oidc-issuer=https://localhost --oidc-audience=a": "error --tls-client-ca, --oidc-issuer and",
		"--users=u --session-lifetime=10ms":                 `error --session-lifetime "10ms": too short`,
		"--http-hosts=lake.example:80":                      `error --http-hosts "lake.example:80": not a list`,
	} {
		c, err := FromArgs(strings.Fields(args)...)
		got, warning := "fine", ""
		if err == nil {
			warning, err = c.CheckExposure()
		}
		if err != nil {
			got = fmt.Sprint("error ", err)
		} else if warning != "" {
			got = "warning " + warning
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
