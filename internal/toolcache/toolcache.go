package toolcache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Install returns the folder of a kind of tool and a digest of its versions. If
// there is none yet, it has fill make one. Installations of one kind take turns,
// also across the test binaries of several packages.
func Install(kind string, digest [sha256.Size]byte, fill func(dir string) error) (string, error) {
	goMod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	cache := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), ".cache")
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", kind, digest[:6]))
	ready := filepath.Join(dir, "ready")
	if _, err := os.Stat(ready); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cache, kind+".lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(ready); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o750); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(ready, nil, 0o600)
}

// Run runs one step of an installation in dir.
func Run(dir, name string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// Python returns an interpreter that has exactly the given name==version packages.
func Python(requirements string) (string, error) {
	dir, err := Install("python", sha256.Sum256([]byte(requirements)), func(dir string) error {
		if err := Run(dir, "python3", "-m", "venv", dir); err != nil {
			return err
		}
		// Without --no-deps, pip would add packages whose versions nothing pins.
		install := []string{"-m", "pip", "install", "--quiet", "--no-deps"}
		return Run(dir, filepath.Join(dir, "bin", "python"), append(install, strings.Fields(requirements)...)...)
	})
	return filepath.Join(dir, "bin", "python"), err
}
