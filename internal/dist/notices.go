package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// goTerms is a module under the same terms as Go. Some packagers leave those out of GOROOT.
const goTerms = "golang.org/x/sync"

var noticeName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-_]\w+)?(\.(txt|md|mit|bsd))?$`)

// linked is a package in the binary, as `go list` describes it.
type linked struct {
	Dir    string
	Module *module
}

type module struct {
	Path, Version, Dir string
	Main               bool
}

// notices returns the licences and notices of all that is linked into a platform's binary.
func notices(platform string) ([]byte, error) {
	listed, err := goFor(platform, "list", "-deps", "-json=Dir,Module", program)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{} // by heading
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p linked
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		if p.Module == nil || p.Module.Main {
			continue
		}
		names, err := p.noticeFiles()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			at := filepath.Join(p.Module.Dir, name)
			paths[p.Module.Path+" "+p.Module.Version+": "+name] = at
			if p.Module.Path == goTerms {
				paths["Go and its standard library: "+name] = at
			}
		}
	}
	text := []byte("The lakeward binary contains the following software, under these terms.\n")
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		terms, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n==== %s ====\n\n%s\n", heading, bytes.TrimRight(terms, "\r\n"))
	}
	return text, nil
}

// noticeFiles looks from the package's folder up to its module's, as copied code brings a licence of its own.
func (p linked) noticeFiles() (names []string, _ error) {
	for folder := path.Clean("." + filepath.ToSlash(strings.TrimPrefix(p.Dir, p.Module.Dir))); ; folder = path.Dir(folder) {
		found, err := os.ReadDir(filepath.Join(p.Module.Dir, folder))
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if !f.IsDir() && noticeName.MatchString(f.Name()) {
				names = append(names, path.Join(folder, f.Name()))
			}
		}
		if folder == "." {
			break
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("the module %s has no licence file; find out its terms before it is shipped", p.Module.Path)
	}
	return names, nil
}
