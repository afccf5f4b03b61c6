package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"lakeward/internal/activity"
)

// Node is one node's answer to a query of the status page.
type Node struct {
	Lane    int       `json:"lane"`
	Host    string    `json:"host,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// State is "ready", "draining" or "down", or "silent" if the node did not answer.
	State string `json:"state"`
	// Self marks the node that asked.
	Self           bool              `json:"self,omitempty"`
	Connections    int               `json:"connections"`
	BytesPerSecond int64             `json:"bytes_per_second"`
	CPU            float64           `json:"cpu"`
	Budgets        []activity.Budget `json:"budgets,omitempty"`

	Intakes map[string]activity.Intake `json:"intakes,omitempty"`
	Outputs map[string]activity.Output `json:"outputs,omitempty"`
	Flows   []activity.Flow            `json:"flows,omitempty"`
}

// survey is the whole server or pool at one moment, before anyone's rights apply. It is never changed.
type survey struct {
	at    time.Time
	nodes []Node
	// entries has trouble first, and flows the busiest.
	entries     []*entry
	flows       []activity.Flow
	silentLanes []int
}

// entry is all that is known under one name. Without a table, its Version is -1 and its State empty.
type entry struct {
	Table
	Intake  activity.Intake `json:"intake"`
	Output  activity.Output `json:"output"`
	Verdict verdict         `json:"verdict"`
}

func newSurvey(now time.Time, tables []Table, nodes []Node) *survey {
	s, byName := &survey{at: now}, map[string]*entry{}
	named := func(name string) *entry {
		if byName[name] == nil {
			byName[name] = &entry{Table: Table{Name: name, Version: -1}}
		}
		return byName[name]
	}
	for _, t := range tables {
		named(t.Name).Table, s.silentLanes = t, t.SilentLanes
	}
	for _, n := range nodes {
		for name, in := range n.Intakes {
			named(name).Intake.Add(in)
		}
		for name, out := range n.Outputs {
			if e := byName[name]; e != nil {
				e.Output.Add(out)
			}
		}
		s.flows = append(s.flows, n.Flows...)
		n.Intakes, n.Outputs, n.Flows = nil, nil, nil
		s.nodes = append(s.nodes, n)
	}
	for _, e := range byName {
		e.Verdict = judge(e, now)
	}
	s.entries = slices.SortedFunc(maps.Values(byName), func(a, b *entry) int {
		return cmp.Or(slices.Index(tones, a.Verdict.Tone)-slices.Index(tones, b.Verdict.Tone), strings.Compare(a.Name, b.Name))
	})
	s.flows = joinFlows(s.flows)
	return s
}

// joinFlows adds up what one sender sends to one topic through several nodes.
func joinFlows(flows []activity.Flow) (joined []activity.Flow) {
	type key struct {
		activity.Sender
		topic string
	}
	places := map[key]int{}
	for _, f := range flows {
		i, known := places[key{f.Sender, f.Topic}]
		if !known {
			places[key{f.Sender, f.Topic}], joined = len(joined), append(joined, f)
			continue
		}
		sum := &joined[i]
		sum.Streams, sum.Refused = sum.Streams+f.Streams, sum.Refused+f.Refused
		sum.RecordsPerSecond, sum.BytesPerSecond = sum.RecordsPerSecond+f.RecordsPerSecond, sum.BytesPerSecond+f.BytesPerSecond
		if f.LastSent.After(sum.LastSent) {
			sum.LastSent = f.LastSent
		}
	}
	slices.SortFunc(joined, func(a, b activity.Flow) int {
		return cmp.Or(cmp.Compare(min(b.Refused, 1), min(a.Refused, 1)), cmp.Compare(b.RecordsPerSecond, a.RecordsPerSecond),
			strings.Compare(a.Client, b.Client), strings.Compare(a.Topic, b.Topic))
	})
	return joined
}
