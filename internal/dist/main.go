package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	program  = "./cmd/lakeward"
	sumsName = "SHA256SUMS"
)

var (
	platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	// A version is part of a file's name and of the linker's flags.
	versionForm = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)
)

func main() {
	version := flag.String("version", "", "the version that the binaries report")
	out := flag.String("out", "dist", "the directory for the archives")
	flag.Parse()
	if err := release(*version, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(version, out string, chosen []string) error {
	if !versionForm.MatchString(version) {
		return fmt.Errorf("the version %q may only have letters, digits and . + _ -; set VERSION to one like v1.2.0", version)
	}
	if len(chosen) == 0 {
		chosen = platforms
	}
	for _, platform := range chosen {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("the platform %q is unknown; set PLATFORMS to some of: %s", platform, strings.Join(platforms, " "))
		}
	}
	if err := clearRelease(out); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range chosen {
		name := "lakeward-" + version + "-" + strings.ReplaceAll(platform, "/", "-")
		files, err := contents(version, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		packed, err := archive(name, files)
		if err != nil {
			return err
		}
		path := filepath.Join(out, name+".tar.gz")
		if err := os.WriteFile(path, packed, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(packed), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(out, sumsName), sums, 0o644)
}

// clearRelease removes an earlier release's files, so that the checksums cover all that is there.
func clearRelease(out string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	found, err := os.ReadDir(out)
	for _, f := range found {
		if name := f.Name(); name == sumsName || strings.HasPrefix(name, "lakeward-") && strings.HasSuffix(name, ".tar.gz") {
			err = errors.Join(err, os.Remove(filepath.Join(out, name)))
		}
	}
	return err
}

func contents(version, platform string) ([]file, error) {
	binary, err := build(version, platform)
	if err != nil {
		return nil, err
	}
	text, err := notices(platform)
	if err != nil {
		return nil, err
	}
	files := []file{{"lakeward", 0o755, binary}, {"NOTICES", 0o644, text}}
	copied := []string{"LICENSE"}
	if strings.HasPrefix(platform, "linux/") {
		copied = append(copied, "deploy/systemd/lakeward.service", "deploy/systemd/lakeward.yaml")
	}
	for _, path := range copied {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{filepath.Base(path), 0o644, data})
	}
	return files, nil
}

func build(version, platform string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "lakeward-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "lakeward")
	if _, err := goFor(platform, "build", "-ldflags=-s -w -X main.release="+version, "-o", path, program); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// goFor runs the go command with the settings of a release, whatever the developer's own are.
func goFor(platform string, args ...string) ([]byte, error) {
	system, processor, _ := strings.Cut(platform, "/")
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "GOAMD64=v1", "GOARM64=v8.0",
		"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}
