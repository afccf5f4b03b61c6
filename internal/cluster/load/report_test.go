package load

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWeights(t *testing.T) {
	peer := func(rate int64) []Report { return []Report{{State: Ready, BytesPerSecond: rate}} }
	for name, c := range map[string]struct {
		usage Usage
		rate  int
		peers []Report
		want  string
	}{
		"idle":                      {want: "ready up 100%\n"},
		"half of two cores":         {usage: Usage{CPU: time.Second}, want: "ready up 50%\n"},
		"the scarcest counts":       {usage: Usage{CPU: time.Second, Memory: 0.7, Backlog: 0.2}, want: "ready up 30%\n"},
		"a full backlog":            {usage: Usage{Backlog: 1.2}, want: "ready up 1%\n"},
		"as much as its peers":      {rate: 8e6, peers: peer(8e6), want: "ready up 100%\n"},
		"four times its peers":      {rate: 8e6, peers: peer(2e6), want: "ready up 25%\n"},
		"beside an idle peer":       {rate: 8e6, peers: peer(0), want: "ready up 10%\n"},
		"light beside an idle peer": {rate: 2e5, peers: peer(0), want: "ready up 100%\n"},
		"beside one that is down":   {rate: 8e6, peers: []Report{{State: Down}}, want: "ready up 100%\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var roster Roster
			gauge, listed, usage := NewGauge(&roster, 0, 0), roster.Add(func() {}), c.usage
			var report Report
			for second := range time.Duration(3) {
				time.Sleep(Interval)
				listed.Count(c.rate)
				usage.State, usage.Cores, usage.CPU = Ready, 2, c.usage.CPU*(second+1)
				report, _ = gauge.Read(usage, c.peers)
			}
			if got := report.agentLine(); got != c.want {
				t.Errorf("%s: %q, not %q", name, got, c.want)
			}
		})
	}
}

func TestShortConnectionsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var roster Roster
		gauge := NewGauge(&roster, 0, 0)
		for range 10 {
			listed := roster.Add(func() {})
			listed.Count(1000)
			time.Sleep(Interval / 10)
			listed.Remove()
		}
		if report, _ := gauge.Read(Usage{Cores: 1}, nil); report.BytesPerSecond != 10_000 || report.Connections != 0 {
			t.Errorf("%+v", report)
		}
	})
}

func TestADrainDismissesEverybodyOnceButNobodyYoung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var roster Roster
		var dismissed atomic.Int32
		add := func() *Connection { return roster.Add(func() { dismissed.Add(1) }) }
		add().Pin()
		time.Sleep(youth)
		roster.Drain()
		roster.Drain()
		add()
		add().Remove()
		for _, want := range []int32{1, 2, 2} {
			if synctest.Wait(); dismissed.Load() != want {
				t.Errorf("%d were dismissed, not %d", dismissed.Load(), want)
			}
			time.Sleep(youth)
		}
	})
}
