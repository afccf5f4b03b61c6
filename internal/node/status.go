package node

import (
	"context"
	"os"
	"slices"
	"time"

	"lakeward/internal/activity"
	"lakeward/internal/status"
)

// activityWait is how long the status page waits for another node.
const activityWait = 2 * time.Second

func (t *term) statusPage() status.Page {
	return status.Page{
		Nodes: t.surveyNodes, Serving: t.serving, Pooled: t.pooled(),
		Doors: status.Doors{
			Kafka: t.KafkaAddress(), Advertised: t.config.Advertise, GRPC: t.GRPCAddress(), MQTT: t.MQTTAddress(),
			Login: t.config.Security.Guard.UsersFile != "",
		},
	}
}

// surveyNodes asks the whole pool, so that it does not matter which node a balancer picks.
func (t *term) surveyNodes(ctx context.Context, q activity.Query) []status.Node {
	nodes := []status.Node{t.activity(q)}
	if nodes[0].Self = true; t.shared == nil {
		return nodes
	}
	ctx, cancel := context.WithTimeout(ctx, activityWait)
	defer cancel()
	lanes := t.shared.nodeLanes(false)
	answers, _ := callLanes[status.Node](ctx, t.member, lanes, callActivity, tablesCall{Query: q})
	for _, lane := range lanes {
		// A node that has taken the lane over answers for itself, and must not count twice.
		if n := answers[lane]; n.State != "" && n.Lane == lane {
			nodes = append(nodes, n)
		} else {
			nodes = append(nodes, status.Node{Lane: lane, State: "silent"})
		}
	}
	slices.SortFunc(nodes, func(a, b status.Node) int { return a.Lane - b.Lane })
	return nodes
}

// activity is this node's answer. Other nodes can ask before the term has started.
func (t *term) activity(q activity.Query) status.Node {
	if !t.started.Load() {
		return status.Node{}
	}
	host, _ := os.Hostname() // The lane names the node well enough.
	load, doors := t.report(), t.broker.Activity(q)
	return status.Node{
		Lane: t.lane, Host: host, Started: t.begun, State: string(load.State),
		Connections: t.routing.roster.Len(), BytesPerSecond: load.BytesPerSecond, CPU: load.CPU,
		Budgets: doors.Budgets, Intakes: doors.Topics, Flows: doors.Flows, Outputs: t.writer.Activity(q),
	}
}
