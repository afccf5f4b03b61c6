//go:build interop

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each script prints what its shell offers for $LINE, a word a line.
var completingScripts = map[string]string{
	"bash": `. /usr/share/bash-completion/bash_completion
		. <(lakeward completion bash)
		read -ra COMP_WORDS <<<"$LINE"
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_LINE=$LINE COMP_POINT=${#LINE}
		__start_lakeward
		printf '%s\n' "${COMPREPLY[@]}"`,
	"fish": `lakeward completion fish | source; complete --do-complete "$LINE" | cut -f 1`,
}

func TestInteropShellsComplete(t *testing.T) {
	dir := t.TempDir()
	for _, table := range []string{"orders", "users", "users~rejected"} {
		must(t, os.MkdirAll(filepath.Join(dir, "lake", table), 0o700))
	}
	for shell, script := range completingScripts {
		for line, want := range map[string]string{
			"lakeward pau":                  "pause",
			"lakeward serve --log-l":        "--log-level",
			"lakeward serve --log-format j": "json",
			"lakeward cat us":               "users users~rejected",
		} {
			cmd := exec.CommandContext(t.Context(), shell, "-c", script)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LINE=" + line}
			out, err := cmd.Output()
			if got := strings.Join(slices.Sorted(strings.FieldsSeq(string(out))), " "); err != nil || got != want {
				t.Errorf("%s completes %q to %q, want %q: %v", shell, line, got, want, err)
			}
		}
	}
}
