package readers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstalledVersionsAreThePinnedOnes(t *testing.T) {
	script := filepath.Join(t.TempDir(), "versions.py")
	const source = `
import sys
from importlib.metadata import version
for pin in sys.argv[1:]:
    name = pin.split("==")[0]
    print(f"{name}=={version(name)}")
`
	if err := os.WriteFile(script, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := Run(t, script, strings.Fields(requirements)...); string(got) != requirements {
		t.Errorf("installed:\n%s\npinned:\n%s", got, requirements)
	}
}

func TestOnlyTheScriptDecidesItsExit(t *testing.T) {
	for source, succeeds := range map[string]bool{
		"import atexit, os; atexit.register(os.abort)": true,
		"raise SystemExit(0)":                          true,
		"raise SystemExit('no')":                       false,
		"assert False":                                 false,
	} {
		script := filepath.Join(t.TempDir(), "script.py")
		if err := os.WriteFile(script, []byte("print('out', end='')\n"+source), 0o600); err != nil {
			t.Fatal(err)
		}
		if out, err := Command(t.Context(), t, script).Output(); (err == nil) != succeeds || string(out) != "out" {
			t.Errorf("%s: printed %q and ended with %v", source, out, err)
		}
	}
}
