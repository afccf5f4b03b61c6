package toolcache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Prometheus returns the path of "prometheus" or "promtool": the one in PATH, or else
// Debian's. Its package is unpacked and not installed, as that would start a service.
func Prometheus(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dir, err := Install("prometheus", sha256.Sum256([]byte("debian")), func(dir string) error {
		// promtool has a package of its own only in later releases.
		for _, name := range []string{"prometheus", "promtool"} {
			if _, err := os.Stat(filepath.Join(dir, "usr", "bin", name)); err == nil {
				continue
			}
			if err := Run(dir, "sh", "-c", `apt-get download "$0" && dpkg-deb -x "$0"_*.deb . && rm "$0"_*.deb`, name); err != nil {
				return fmt.Errorf("%w\nrun `apt-get update`, or put prometheus and promtool in PATH", err)
			}
		}
		return nil
	})
	return filepath.Join(dir, "usr", "bin", program), err
}
