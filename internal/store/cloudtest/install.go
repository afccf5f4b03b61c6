package cloudtest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/klauspost/compress/zstd"

	"lakeward/internal/toolcache"
)

const (
	minioPackage = "minio-server-2025.01.20.14.49.07-hbcca054_1"
	minioDigest  = "64ec235861580506d91aea596e7459afe2587322567246a35b247318606db43b"
	// It is installed apart, as its gRPC and Pub/Sub are no business of go.mod.
	fakeGCSModule = "github.com/fsouza/fake-gcs-server@v1.56.1"
)

//go:embed azurite/package.json azurite/package-lock.json
var azuriteFiles embed.FS

// installMinIO unpacks conda-forge's build, which needs no other package and so no conda.
func installMinIO() (string, error) {
	if runtime.GOOS+"/"+runtime.GOARCH != "linux/amd64" {
		return exec.LookPath("minio")
	}
	dir, err := toolcache.Install("minio", sha256.Sum256([]byte(minioDigest)), func(dir string) error {
		client := http.Client{Timeout: 10 * time.Minute}
		defer client.CloseIdleConnections()
		response, err := client.Get("https://conda.anaconda.org/conda-forge/linux-64/" + minioPackage + ".conda")
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		data, err := io.ReadAll(response.Body)
		if digest := fmt.Sprintf("%x", sha256.Sum256(data)); err != nil || digest != minioDigest {
			return errors.Join(err, fmt.Errorf("%s came with status %d and SHA-256 %s, not %s", minioPackage, response.StatusCode, digest, minioDigest))
		}
		return unpackMinIO(data, filepath.Join(dir, "minio"))
	})
	return filepath.Join(dir, "minio"), err
}

func unpackMinIO(conda []byte, path string) error {
	outer, err := zip.NewReader(bytes.NewReader(conda), int64(len(conda)))
	if err != nil {
		return err
	}
	packed, err := outer.Open("pkg-" + minioPackage + ".tar.zst")
	if err != nil {
		return err
	}
	unpacked, err := zstd.NewReader(packed)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("looking for bin/minio: %w", err)
		}
		if header.Name == "bin/minio" {
			program, err := io.ReadAll(files)
			return errors.Join(err, os.WriteFile(path, program, 0o700))
		}
	}
}

func installFakeGCS() (string, error) {
	dir, err := toolcache.Install("fake-gcs", sha256.Sum256([]byte(fakeGCSModule)), func(dir string) error {
		// Without optimisation, its many dependencies compile in much less time.
		return toolcache.Run(dir, "env", "GOBIN="+dir, "go", "install", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", fakeGCSModule)
	})
	return filepath.Join(dir, "fake-gcs-server"), err
}

func installAzurite() (string, error) {
	lock, err := azuriteFiles.ReadFile("azurite/package-lock.json")
	if err != nil {
		return "", err
	}
	dir, err := toolcache.Install("azurite", sha256.Sum256(lock), func(dir string) error {
		files, err := fs.Sub(azuriteFiles, "azurite")
		if err == nil {
			err = os.CopyFS(dir, files)
		}
		if err != nil {
			return err
		}
		return toolcache.Run(dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	})
	return filepath.Join(dir, "node_modules", ".bin", "azurite-blob"), err
}
