package repair

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func FuzzColumnNames(f *testing.F) {
	for _, name := range []string{"a", "a.b", `"`, "", " a ", "it's", "\x1b[0m\n", "\xff", "`", "é\u00a0"} {
		f.Add(name, "b")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = ParseColumn(a)
		if path, err := ParseColumn(ColumnName([]string{a, b, a})); err != nil || !slices.Equal(path, []string{a, b, a}) {
			t.Errorf("%q and %q came back as %q, %v", a, b, path, err)
		}
	})
}

func TestAShellReadsTheCommandAsMeant(t *testing.T) {
	column := ColumnName([]string{"it's $HOME", "*", "`x`;y"})
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `lakeward() { printf '%s\n' "$@"; }; `+Command("-t", Change{column, "decimal(10,2)"})).Output()
	if want := strings.Join([]string{"repair", "--column", column, "--type", "decimal(10,2)", "--", "-t", ""}, "\n"); err != nil || string(out) != want {
		t.Errorf("got %q, %v", out, err)
	}
}
