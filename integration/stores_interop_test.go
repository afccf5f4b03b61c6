//go:build interop

package integration

import (
	"testing"

	"lakeward/internal/store/cloudtest"
)

func TestInteropALakeOnGCS(t *testing.T) {
	t.Parallel()
	testCloudLake(t, cloudtest.FakeGCS(t))
}

func TestInteropALakeOnAzure(t *testing.T) {
	t.Parallel()
	testCloudLake(t, cloudtest.Azurite(t))
}
