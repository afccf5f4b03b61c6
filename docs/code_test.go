package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	sourcePath = regexp.MustCompile(`^(?:[\w.]+/[\w./{},]+|broker|wal|lakewriter|integration|deploy)$`)
	identifier = regexp.MustCompile(`^\w+$`)
)

// expand spells out a path that ends in {a,b}, as a shell would.
func expand(path string) (paths []string) {
	folder, list, _ := strings.Cut(strings.TrimSuffix(path, "}"), "{")
	for name := range strings.SplitSeq(list, ",") {
		paths = append(paths, filepath.Join("..", folder+name))
	}
	return paths
}

// sourceBeside returns the Go files at the paths, and those in the folders among them.
func sourceBeside(t *testing.T, page string, paths []string) string {
	t.Helper()
	var source strings.Builder
	for _, path := range paths {
		files := []string{path}
		if info, err := os.Stat(path); err != nil {
			t.Errorf("%s: %v", page, err)
			continue
		} else if info.IsDir() {
			files, _ = filepath.Glob(filepath.Join(path, "*.go"))
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			source.Write(text)
		}
	}
	return source.String()
}

// A name on a line that has paths must be found at one of them.
func TestPagesOnTheCodeNameWhatIsThere(t *testing.T) {
	for _, page := range []string{"../CONTRIBUTING.md", "architecture.md"} {
		checked := 0
		for line := range strings.Lines(prose(t, page)) {
			var paths, names []string
			for _, span := range codeSpan.FindAllString(line, -1) {
				if span = strings.Trim(span, "`"); sourcePath.MatchString(span) {
					paths = append(paths, expand(span)...)
				} else if identifier.MatchString(span) {
					names = append(names, span)
				}
			}
			if len(paths) == 0 {
				continue
			}
			source := sourceBeside(t, page, paths)
			for _, name := range names {
				if checked++; !regexp.MustCompile(`\b` + name + `\b`).MatchString(source) {
					t.Errorf("%s names %s, which is not in %v", page, name, paths)
				}
			}
		}
		if checked == 0 {
			t.Errorf("found no name to check in %s", page)
		}
	}
}

func TestEveryPackageHasADocFile(t *testing.T) {
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == ".." {
			return err
		}
		if name := entry.Name(); name[0] == '.' || name == "testdata" || name == "node_modules" {
			return filepath.SkipDir
		}
		if files, _ := filepath.Glob(filepath.Join(path, "*.go")); len(files) > 0 {
			if _, err := os.Stat(filepath.Join(path, "doc.go")); err != nil {
				t.Errorf("say what the package is for: %v", err)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
