package load

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A pool is uneven once a node is further from the mean than unevenBy, and until all are within evenBy.
	unevenBy = 0.3
	evenBy   = 0.15
	// patience is how long a pool is uneven before anything is shed.
	patience = 8 * time.Second
	// A node whose recent rate is below this part of its smooth one is cooling by itself.
	coolingBelow = 0.85
	// round leaves time for connections to close, land elsewhere, and show in the reports.
	round = 4 * time.Second
	// A round sheds at most a quarter of the connections, within these bounds.
	roundFloor, roundCeiling = 2, 1024

	// A connection moves only if it is less than this part of the gap to the coolest
	// node. A larger one would just take the heat with it.
	gapShareMax = 0.6
	// It also has to bring this part of what the node's average connection does.
	averageShareMin = 0.05
	// settled connections go before those that may have just been moved.
	settled = 30 * time.Second

	// After futileRoundsMax rounds that narrow the gap by less than progressMin, the
	// balancer evidently sends connections back, and the node rests, each time twice as long.
	futileRoundsMax           = 6
	progressMin               = 0.05
	restShortest, restLongest = time.Minute, time.Hour
)

// shedder chooses the connections to shed. It needs no agreement with its peers:
// each node above the mean gives up only its own excess.
type shedder struct {
	random *rand.Rand
	peers  int
	// unevenSince is zero while the pool is even.
	unevenSince, lastUneven, nextRound time.Time

	narrowest    float64
	futileRounds int
	rest         time.Duration
}

func (s *shedder) choose(now time.Time, own Report, peers []Report, flows []flow, recentRate float64) []flow {
	if len(peers) != s.peers || now.Sub(s.lastUneven) > restShortest {
		// Past failures say nothing about this pool.
		s.peers, s.narrowest, s.futileRounds, s.rest, s.nextRound = len(peers), math.Inf(1), 0, 0, time.Time{}
	}
	heat := own.heat()
	sum, coolest, hottest := heat, heat, heat
	for _, p := range peers {
		sum, coolest, hottest = sum+p.heat(), min(coolest, p.heat()), max(hottest, p.heat())
	}
	mean, tolerance := sum/float64(len(peers)+1), evenBy
	if s.unevenSince.IsZero() {
		tolerance = unevenBy
	}
	// In a large pool no node is far above the mean when an empty one joins.
	if own.State != Ready || hottest < lightBytesPerSecond || max(hottest-mean, mean-coolest) <= tolerance*mean {
		s.unevenSince = time.Time{}
		return nil
	}
	if s.lastUneven = now; s.unevenSince.IsZero() {
		s.unevenSince = now
	}
	if now.Sub(s.unevenSince) < patience || now.Before(s.nextRound) || heat <= max(mean, lightBytesPerSecond) {
		return nil
	}
	if recentRate < coolingBelow*float64(own.BytesPerSecond) {
		return nil
	}
	s.nextRound = now.Add(round)
	strain := own.strain()
	chosen := s.pick(flows, (heat-mean)/strain, (heat-coolest)/strain, float64(own.BytesPerSecond))
	if len(chosen) > 0 {
		s.judge(now, (hottest-coolest)/mean)
	}
	return chosen
}

// pick takes large connections first, so that few move. Its arguments are in bytes per second.
func (s *shedder) pick(flows []flow, excess, gap, total float64) (chosen []flow) {
	slices.SortFunc(flows, func(a, b flow) int {
		return cmp.Or(cmp.Compare(min(b.age/settled, 1), min(a.age/settled, 1)), cmp.Compare(b.bytesPerSecond, a.bytesPerSecond))
	})
	for _, f := range flows {
		if f.leaving {
			excess, gap = excess-f.bytesPerSecond, gap-f.bytesPerSecond
		}
	}
	limit, least := min(max(len(flows)/4, roundFloor), roundCeiling), averageShareMin*total/float64(len(flows))
	for _, f := range flows {
		if len(chosen) == limit || excess <= 0 {
			break
		}
		if !f.movable || f.age < round/2 || f.bytesPerSecond < least || f.bytesPerSecond > gapShareMax*gap {
			continue
		}
		// One that is larger than the excess goes by chance, or many nodes that are each a little over would all go, or none.
		if f.bytesPerSecond*s.random.Float64() < excess {
			chosen = append(chosen, f)
		}
		excess, gap = excess-f.bytesPerSecond, gap-f.bytesPerSecond
	}
	return chosen
}

// judge is told the pool's spread at each round that sheds.
func (s *shedder) judge(now time.Time, spread float64) {
	if spread < s.narrowest*(1-progressMin) {
		s.narrowest, s.futileRounds = spread, 0
	} else if s.futileRounds++; s.futileRounds >= futileRoundsMax {
		// The count stands, so one round is tried after each rest.
		s.rest = min(max(2*s.rest, restShortest), restLongest)
		s.nextRound = now.Add(s.rest)
	}
}
