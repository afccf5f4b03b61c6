package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub makes a heading's anchor without these, and with hyphens for spaces.
	punctuation = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)
)

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	pages, err := filepath.Glob(pattern)
	if len(pages) == 0 {
		t.Fatalf("no page matches %s: %v", pattern, err)
	}
	return pages
}

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// relativeLinks leaves out those with a scheme, which only the network could check.
func relativeLinks(t *testing.T, page string) (targets []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

func anchors(t *testing.T, page string) (all []string) {
	t.Helper()
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

func TestLinksLeadToAFileAndAHeading(t *testing.T) {
	for _, page := range slices.Concat(glob(t, "*.md"), glob(t, "../*.md")) {
		for _, target := range relativeLinks(t, page) {
			name, anchor, _ := strings.Cut(target, "#")
			file := page
			if name != "" {
				file = filepath.Join(filepath.Dir(page), name)
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, target)
			}
		}
	}
}

func TestTheIndexHasEveryPage(t *testing.T) {
	const index = "README.md"
	listed := relativeLinks(t, index)
	for _, page := range glob(t, "*.md") {
		if page != index && !slices.Contains(listed, page) {
			t.Errorf("docs/%s does not list %s", index, page)
		}
	}
}
