package simulated

import (
	"testing"
	"testing/synctest"

	"lakeward/internal/cluster/coordination/coordinationtest"
)

func TestBehavesLikeEtcd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { coordinationtest.Run(t, New().Connect()) })
}
