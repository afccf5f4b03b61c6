package load

import "math"

// State says whether a node should get new connections.
type State string

// A draining node still serves the connections that it has. One that is down cannot.
const (
	Ready    State = "ready"
	Draining State = "draining"
	Down     State = "down"
)

const (
	// lightBytesPerSecond is a rate at which no node is hot, whatever its peers take.
	lightBytesPerSecond = 256 << 10
	// Above strained, pressure makes a node's bytes count for more, and at 1 twice.
	strained = 0.6
	// favourMin bounds what a node's rate takes off its weight. A balancer hears of a crowd
	// of new connections late, and would otherwise give them all to an idle node.
	favourMin = 0.1
	// noticeable is well below the differences on which peers act.
	noticeable = 0.05
)

// Report is a node's smoothed load, for its peers and for balancers.
type Report struct {
	State State `json:"state"`
	// Weight is from 1 to 100, or 0 unless the node is ready.
	Weight         int   `json:"weight"`
	BytesPerSecond int64 `json:"bytes_per_second"`
	// These are shares, from 0 to 1, of the cores, of the memory for requests and of --disk.
	CPU         float64 `json:"cpu"`
	Memory      float64 `json:"memory"`
	Backlog     float64 `json:"backlog"`
	Connections int     `json:"connections"`
}

// In returns the report of the same load in a state.
func (r Report) In(state State) Report {
	if r.State = state; state != Ready {
		r.Weight = 0
	}
	return r
}

// Outdates reports whether peers that have the earlier report need this one.
func (r Report) Outdates(earlier Report) bool {
	return r.State != earlier.State || math.Abs(r.heat()-earlier.heat()) > noticeable*max(earlier.heat(), lightBytesPerSecond)
}

// pressure is the share of whatever runs out first.
func (r Report) pressure() float64 { return max(r.CPU, r.Memory, r.Backlog) }

// strain is what a byte costs this node, from 1 to 2.
func (r Report) strain() float64 { return 1 + share((r.pressure()-strained)/(1-strained)) }

// heat is the one measure by which nodes are compared: two could undo each other's moves.
// It is in bytes, since those are what is known of each connection.
func (r Report) heat() float64 { return float64(r.BytesPerSecond) * r.strain() }

// weigh is the node's headroom, lessened as far as it takes more than its peers.
func (r Report) weigh(peers []Report) int {
	favour := 1.0
	if len(peers) > 0 {
		var sum float64
		for _, p := range peers {
			sum += float64(p.BytesPerSecond)
		}
		others := max(sum/float64(len(peers)), lightBytesPerSecond)
		favour = max(favourMin, others/max(float64(r.BytesPerSecond), others))
	}
	return max(1, int(math.Round(100*(1-r.pressure())*favour)))
}

func share(x float64) float64 { return min(max(x, 0), 1) }
