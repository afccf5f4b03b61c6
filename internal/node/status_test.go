package node

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakeward/internal/activity"
	"lakeward/internal/cluster/coordination/simulated"
	"lakeward/internal/status"
)

// postRecords takes a refusal too, which the status then has to show.
func postRecords(t *testing.T, server, table, body string) {
	t.Helper()
	response, err := http.Post(server+"/v1/tables/"+table, "application/json", strings.NewReader(body))
	must(t, err)
	must(t, response.Body.Close())
}

func TestAnyNodeShowsTheWholePoolsStatus(t *testing.T) {
	t.Parallel()
	shared, etcd := vfs.NewMem(), simulated.New()
	asked, _, _ := run(t, settings(t, "--lease=1m"), inLake(t, shared, etcd.Connect()))
	othersEtcd := etcd.Connect()
	other, _, _ := run(t, settings(t, "--lease=1m"), inLake(t, shared, othersEtcd))
	postRecords(t, asked.HTTPURL(), "t", `{"n":1}`)
	postRecords(t, other.HTTPURL(), "t", `{"n":2}`)
	postRecords(t, other.HTTPURL(), "t", `{"n":`)
	must(t, client(t, other.KafkaAddress()).ProduceSync(t.Context(), kgo.StringRecord(`{"torn`)).FirstErr())

	var view struct {
		Nodes []status.Node
		Flows []activity.Flow
		Table struct {
			status.Table
			Verdict struct{ Title string }
			Output  activity.Output
		}
	}
	await(t, "both nodes' commits", func() bool {
		time.Sleep(20 * time.Millisecond)
		must(t, json.Unmarshal([]byte(get(t, asked.HTTPAddress(), "/status/data?table=t")[4:]), &view))
		return len(view.Table.Output.Commits) >= 2 && len(view.Nodes) == 2 && view.Table.RejectedRecords == 1 && view.Table.Verdict.Title == "Some records rejected"
	})
	if !view.Nodes[0].Self || view.Nodes[1].Self || len(view.Nodes[1].Budgets) == 0 {
		t.Errorf("the nodes are %+v", view.Nodes)
	}
	if len(view.Flows) != 2 || view.Flows[0].Door != "HTTP" || view.Flows[0].Streams < 1 || view.Flows[0].Refused < 1 || view.Flows[1].Door != "Kafka" {
		t.Errorf("the flows are %+v", view.Flows)
	}
	if r := view.Table.Output.Rejections; len(r) != 1 || r[0].Value != `{"torn` || r[0].Reason != view.Table.RejectedReason {
		t.Errorf("the rejections are %+v", r)
	}

	othersEtcd.Cut() // It stays listed until its lease lapses.
	defer othersEtcd.Mend()
	other.Abort()
	await(t, "the silent node", func() bool {
		time.Sleep(20 * time.Millisecond)
		return strings.Contains(get(t, asked.HTTPAddress(), "/status/data"), `{"lane":1,"state":"silent"`)
	})
}
