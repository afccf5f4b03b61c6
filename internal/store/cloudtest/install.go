package cloudtest

import (
	"crypto/sha256"
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"lakeward/internal/toolcache"
)

var minio = toolcache.Conda{
	File:     "minio-server-2025.01.20.14.49.07-hbcca054_1.conda",
	SHA256:   "64ec235861580506d91aea596e7459afe2587322567246a35b247318606db43b",
	Programs: []string{"minio"},
}

// It is installed apart, as its gRPC and Pub/Sub are no business of go.mod.
const fakeGCSModule = "github.com/fsouza/fake-gcs-server@v1.56.1"

//go:embed azurite/package.json azurite/package-lock.json
var azuriteFiles embed.FS

func installMinIO() (string, error) { return minio.Program("minio") }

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
