package delta

import (
	"strings"
	"testing"
)

func TestVerify(t *testing.T) {
	rewrite := func(version int64, change func(string) string) func(*lake) {
		return func(l *lake) { l.write(commitName(version), change(l.read(commitName(version)))) }
	}
	extra := func(text string) string { return text + addLine("extra") }
	for name, c := range map[string]struct {
		damage func(*lake)
		want   string
	}{
		"sound":              {func(*lake) {}, ""},
		"cleaned up":         {func(l *lake) { l.deleteCommits(0, 1) }, ""},
		"clean-up cut short": {func(l *lake) { l.deleteCommits(1, 1) }, ""},
		"hole":               {func(l *lake) { l.checkpoint(l.grow(l.open(), 20).Version()); l.deleteCommits(20, 20) }, "version 20 is missing"},
		"old commit damaged": {rewrite(1, func(string) string { return "{" }), "is damaged"},
		"file left out":      {rewrite(1, extra), "disagrees with the commits on file extra"},
		"after clean-up":     {func(l *lake) { l.deleteCommits(0, 1); rewrite(3, extra)(l) }, "on file extra"},
		"other txn":          {rewrite(4, func(s string) string { return strings.Replace(s, `"version":`, `"version":9`, 1) }), "on txn"},
		"broken checkpoint":  {func(l *lake) { l.write(checkpointName(4), "PAR1") }, "is unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.grow(l.open(), 6)
			l.checkpoint(2)
			l.checkpoint(4)
			c.damage(l)
			if err := l.open().Verify(t.Context()); c.want == "" {
				must(t, err)
			} else {
				wantError(t, err, ErrDamaged, c.want)
				equal(t, "advice for writers", strings.Contains(err.Error(), "another table"), false)
			}
		})
	}
}
