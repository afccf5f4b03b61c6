package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestBadSettingsLeaveTheLastRelease(t *testing.T) {
	sums := filepath.Join(t.TempDir(), sumsName)
	if err := os.WriteFile(sums, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ version, platform, want string }{
		{"", "linux/amd64", "set VERSION"},
		{"release/1.0", "linux/amd64", "set VERSION"},
		{"1.0 beta", "linux/amd64", "set VERSION"},
		{"v1.0.0", "macos/arm64", "darwin/arm64"},
	} {
		if err := release(c.version, filepath.Dir(sums), []string{c.platform}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if _, err := os.Stat(sums); err != nil {
		t.Error(err)
	}
}

func TestEveryPackageNeedsALicence(t *testing.T) {
	root := t.TempDir()
	p := linked{Dir: filepath.Join(root, "copied", "inner"), Module: &module{Path: "example.com/m", Dir: root}}
	add := func(names ...string) {
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(root, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	add("license.go", "notice_test.go")
	if _, err := p.noticeFiles(); err == nil || !strings.Contains(err.Error(), "example.com/m has no licence") {
		t.Errorf("without a licence: %v", err)
	}
	add("LICENSE.txt", "NOTICE", "copied/LICENSE")
	if names, err := p.noticeFiles(); err != nil || !slices.Equal(names, []string{"copied/LICENSE", "LICENSE.txt", "NOTICE"}) {
		t.Errorf("found %v, %v", names, err)
	}
}
