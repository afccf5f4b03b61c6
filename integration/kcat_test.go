//go:build interop

package integration

import (
	"strings"
	"testing"
)

func TestInteropSuggestedKcatLinesWork(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir())
	_, suggested, _ := strings.Cut(s.stdout.String(), "Try:")
	s.shell(suggested)
	for _, line := range shellLines(t, "../README.md") {
		if strings.Contains(line, "kcat -P") || strings.HasPrefix(line, "curl ") {
			s.shell("no_proxy='*'; export no_proxy; " + line)
		}
	}
	s.stop()
	s.verify(claim{"users", []string{firstRecord, firstRecord, `{"id":2,"name":"Grace"}`}})
}
