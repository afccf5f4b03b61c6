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
