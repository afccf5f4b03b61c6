package toolcache

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// Conda is one of conda-forge's packages for linux-64. Its programs must need no
// other package, as they are unpacked without conda.
type Conda struct {
	// File is the package's file name, which ends in .conda or .tar.bz2.
	File string
	// SHA256 is the file's digest in hexadecimal.
	SHA256 string
	// Programs are those to take from its bin folder. The first names the installation.
	Programs []string
}

// Program returns the path of one of the package's programs. On other systems,
// it is the program of that name in PATH.
func (c Conda) Program(name string) (string, error) {
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		return exec.LookPath(name)
	}
	dir, err := Install(c.Programs[0], sha256.Sum256([]byte(c.SHA256+strings.Join(c.Programs[1:], " "))), c.install)
	return filepath.Join(dir, name), err
}

func (c Conda) install(dir string) error {
	data, err := c.download()
	if err != nil {
		return err
	}
	if strings.HasSuffix(c.File, ".tar.bz2") {
		return c.unpack(bzip2.NewReader(bytes.NewReader(data)), dir)
	}
	outer, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	packed, err := outer.Open("pkg-" + strings.TrimSuffix(c.File, ".conda") + ".tar.zst")
	if err != nil {
		return err
	}
	unpacked, err := zstd.NewReader(packed)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	return c.unpack(unpacked, dir)
}

func (c Conda) download() ([]byte, error) {
	client := http.Client{Timeout: 10 * time.Minute}
	defer client.CloseIdleConnections()
	response, err := client.Get("https://conda.anaconda.org/conda-forge/linux-64/" + c.File)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if digest := fmt.Sprintf("%x", sha256.Sum256(data)); err != nil || digest != c.SHA256 {
		return nil, errors.Join(err, fmt.Errorf("%s came with status %d and SHA-256 %s, not %s", c.File, response.StatusCode, digest, c.SHA256))
	}
	return data, nil
}

func (c Conda) unpack(archive io.Reader, dir string) error {
	missing := slices.Clone(c.Programs)
	for files := tar.NewReader(archive); len(missing) > 0; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("looking for %v in %s: %w", missing, c.File, err)
		}
		i := slices.IndexFunc(missing, func(name string) bool { return header.Name == "bin/"+name })
		if i < 0 {
			continue
		}
		program, err := io.ReadAll(files)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, missing[i]), program, 0o700)); err != nil {
			return err
		}
		missing = slices.Delete(missing, i, i+1)
	}
	return nil
}
