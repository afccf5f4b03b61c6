package integration

import (
	"strings"
	"testing"
	"time"
)

func TestSendWithTLSAndEachKindOfCredentials(t *testing.T) {
	t.Parallel()
	s := serveSecured(t)
	host, trust := s.authority.Issue("host", time.Hour), "--server-ca="+s.authority.File
	login := func(password string) []string {
		return []string{trust, "--server-user", securityUser, "--server-password-file", writeFile(t, "password", password+"\n")}
	}
	for _, c := range []struct {
		table   string
		flags   []string
		refusal string
	}{
		{"ok.rows", login(securityPassword), ""},
		{"ok.rows", []string{trust, "--server-token-file", writeFile(t, "token", s.token("robot", nil))}, ""},
		{"ok.rows", []string{trust, "--server-cert", host.File, "--server-key", host.KeyFile}, ""},
		{"ok.rows", login(securityPassword)[1:], "name its authority with --server-ca"},
		{"ok.rows", []string{trust}, "requires a user name"},
		{"ok.rows", login(securityWrong), "password"},
		{"other", login(securityPassword), "has no write right"},
	} {
		out, err := s.sendFiles(strings.NewReader(firstRecord), append([]string{c.table}, c.flags...)...)
		if (err == nil) != (c.refusal == "") || !strings.Contains(out, c.refusal) || strings.Contains(out, securityWrong) {
			t.Errorf("%s %v: %v\n%s", c.table, c.flags, err, out)
		}
	}
	s.stopAndCheckOutput()
	s.verify(claim{"ok.rows", []string{firstRecord, firstRecord, firstRecord}})
}
