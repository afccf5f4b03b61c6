//go:build interop

package deploy

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// runImage does without Docker what the Dockerfile says, with one directory for each stage.
func runImage(t *testing.T, clone string) (table string) {
	dockerfile := strings.ReplaceAll(read(t, "../Dockerfile"), "\\\n", "")
	instruction := func(name string) string { return find(t, `(?ms).*^`+name+` ([^\n]*)`, dockerfile) }
	source, root := t.TempDir(), t.TempDir()

	for _, kept := range regexp.MustCompile(`(?m)^!(.*)`).FindAllStringSubmatch(read(t, "../.dockerignore"), -1) {
		shell(t, clone, `cp -R --parents "$KEPT" "$TO"`, "KEPT="+kept[1], "TO="+source)
	}
	shell(t, source, regexp.MustCompile(`--mount=\S+`).ReplaceAllString(instruction("RUN"), ""), "TARGETARCH="+runtime.GOARCH, "VERSION="+tag)
	if read(t, filepath.Join(source, "dist", archiveName)) != read(t, filepath.Join(clone, "dist", archiveName)) {
		t.Error("a second build, elsewhere and without git, gives another archive")
	}
	for _, copied := range regexp.MustCompile(`(?m)^COPY --from=build (?:--\S+ )*(.*) (\S+)$`).FindAllStringSubmatch(dockerfile, -1) {
		// Docker copies what a directory holds, and not the directory.
		shell(t, source, `mkdir -p "$TO"; for f in $FROM; do [ ! -d "$f" ] || f=$f/.; cp -R "$f" "$TO"; done`,
			"FROM="+strings.ReplaceAll(copied[1], "/src/", ""), "TO="+root+copied[2])
	}

	values, volume := read(t, chart+"/values.yaml"), instruction("VOLUME")
	user := find(t, `(?m)^userID: (\d+)`, values)
	for _, want := range []string{
		"golang:" + find(t, `(?m)^go (\d+\.\d+)`, read(t, "../go.mod")) + " ",
		"USER " + user + ":" + user,
		"--chown=" + user + ":" + user + " /src/volume " + volume,
		`ENTRYPOINT ["` + find(t, `(?m)^command: \[(.*)\]`, values) + `"]`,
		"VOLUME " + find(t, `name: data, mountPath: (.*)\}`, read(t, chart+"/templates/deployment.yaml")),
		"EXPOSE " + find(t, `LAKEWARD_KAFKA=:(\d+)`, instruction("ENV")) + " " + find(t, `LAKEWARD_HTTP=:(\d+)`, instruction("ENV")),
	} {
		if !strings.Contains(dockerfile, want) {
			t.Errorf("the Dockerfile lacks %q", want)
		}
	}

	var entrypoint, arguments []string
	must(t, json.Unmarshal([]byte(instruction("ENTRYPOINT")), &entrypoint))
	must(t, json.Unmarshal([]byte(instruction("CMD")), &arguments))
	serveIn(t, root+instruction("WORKDIR"), []string{"PATH=" + root + "/usr/local/bin"}, slices.Concat(entrypoint, arguments)...).produceAndStop(t)
	return root + volume + "/lake/users"
}
