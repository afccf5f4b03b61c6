package node

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/status"
)

func TestANodeWithoutALaneSaysWhenToTryAgain(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	link := etcd.Connect()
	n, _, _ := run(t, settings(t, "--lease=2s"), inLake(t, shared, link))
	run(t, settings(t), inLake(t, shared, etcd.Connect()))
	_, over := n.Broker()
	link.Cut()
	link.Lapse()
	<-over
	defer link.Mend()
	await(t, "the next term", func() bool { return strings.HasPrefix(fmt.Sprint(n.Ready()), "starting: ") })
	for _, route := range []string{"GET /readyz", "GET " + status.LoadPath, "GET /subjects", "POST /v1/tables/t", "POST /v1/tables/t/pause"} {
		method, path, _ := strings.Cut(route, " ")
		await(t, "an answer to "+route, func() bool {
			request, err := http.NewRequestWithContext(t.Context(), method, n.HTTPURL()+path, nil)
			must(t, err)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return false // The end of a term closes connections.
			}
			if must(t, response.Body.Close()); response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") != "1" {
				t.Errorf("%s: %s, %v", route, response.Status, response.Header)
			}
			return true
		})
	}
}
