package faults

import (
	"context"
	"slices"
	"time"
)

const (
	nodesMax = 4
	// leapsMax keeps the storm within the time for which producers and keys are remembered.
	leapsMax = 8 * time.Hour
)

// effect is what a trap does to the node that takes its step.
type effect string

const (
	dies   effect = "dies"
	pauses effect = "pauses"
	// stalls and fails concern that one call alone.
	stalls effect = "stalls"
	fails  effect = "fails"
)

// trap springs when any node takes a step, after letting some pass.
type trap struct {
	step     string
	passes   int
	effect   effect
	duration time.Duration
}

var (
	// moveSteps are in the order of a move: the release is in the answer, and the adoption follows the call.
	moveSteps = []string{
		"after look-up of home", "before answer to peer", "after answer to peer", "after call to peer", "before swap of home", "after swap of home",
	}
	takeoverSteps = []string{
		"after listing of lane", "before put of claim", "after put of claim", "before put of seal", "after put of seal",
		"before read of segment", "before put of opening", "after put of opening", "after swap",
	}
	ownerSteps = []string{
		"before put of segment", "after put of segment", "after put of snapshot", "before put of floor", "after put of floor",
		"before deletion of segment", "before put of commit", "after put of commit", "before put of key", "after put of key",
	}
)

func (p *pool) lay(steps []string, passesMax int) {
	d := p.dice
	p.set(&trap{pick(d, steps...), d.below(passesMax + 1), pick(d, dies, dies, pauses, pauses, stalls, fails), p.span()})
}

func (p *pool) set(t *trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
}

func (p *pool) spring(step string) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if t.step == step && p.stormy.Load() {
			if t.passes--; t.passes < 0 {
				p.traps = slices.Delete(p.traps, i, i+1)
				return t
			}
		}
	}
	return nil
}

// span is how long a trouble lasts: less than the lease, or well beyond it.
func (p *pool) span() time.Duration { return pick(p.dice, 0, lease, lease) + p.dice.upTo(lease) }

// storm is the operator, and bad luck.
func (p *pool) storm() {
	d := p.dice
	for range 2 + d.below(3) {
		time.Sleep(d.upTo(pick(d, time.Second, lease)))
		if len(p.living()) == 0 || !p.solo && len(p.living()) == 1 && d.chance(60) {
			p.launch()
			time.Sleep(d.upTo(time.Second))
		}
		if living := p.living(); len(living) > 0 {
			p.befall(pick(d, living...))
		}
		if d.chance(40) {
			p.lay(ownerSteps, 4)
		}
		if !p.solo && d.chance(50) {
			p.lay(moveSteps, 2)
		}
		if by := pick(d, 20*time.Minute, 2*time.Hour); d.chance(30) && p.calendar.now().Sub(time.Now().Round(0))+by < leapsMax {
			p.calendar.leap(by)
		}
	}
	time.Sleep(d.upTo(3 * lease / 2))
}

func (p *pool) befall(h *host) {
	d := p.dice
	if d.chance(40) {
		p.lay(takeoverSteps, 0)
	}
	events := []string{"kill", "kill", "stop", "pause", "store", "clock", "start"}
	if !p.solo {
		events = append(events, "start", "stop", "pause", "etcd", "peers", "deceit", "deceit", "slow sealer", "slow sealer", "etcd restart")
	}
	switch event := pick(d, events...); event {
	case "kill", "stop":
		p.tell("%s %s", event, h.name)
		p.tally.add(map[string]string{"kill": "kill -9", "stop": "scaling in"}[event])
		if h.terminate(); event == "kill" {
			h.die()
		}
		if d.chance(60) {
			time.Sleep(d.upTo(time.Second))
			p.launch()
		}
	case "start":
		if p.solo {
			p.tally.add("second node without etcd")
			p.launch()
			time.Sleep(d.upTo(lease))
			h.die()
		} else if len(p.living()) < nodesMax {
			p.tally.add("scaling out")
			p.launch()
		}
	case "pause":
		h.afflict(paused, p.span())
	case "store":
		h.afflict(cutFromStore, p.span())
	case "etcd":
		h.afflict(cutFromEtcd, p.span())
	case "peers":
		h.afflict(cutFromPeers, p.span())
	case "deceit":
		h.afflict(deceived, p.span())
	case "slow sealer": // The old owner writes on, and trims, while the seal is on its way.
		p.set(&trap{step: pick(d, "before put of seal", "before put of seal", "after listing of lane"), effect: stalls, duration: time.Second + d.upTo(lease)})
		if h.afflict(deceived, 2*lease); d.chance(70) {
			h.afflict(slowToDelete, 2*lease)
		}
	case "clock":
		p.tally.add("clock stepped back")
		h.skew.Add(-int64(pick(d, time.Millisecond, time.Second, 20*time.Minute)))
	case "etcd restart":
		p.tell("etcd restarts")
		p.tally.add("etcd: restart")
		p.etcd.Stop()
		p.later(p.span(), p.etcd.Start)
	}
}

// later runs what is on its way, whatever becomes of the node that sent it.
func (p *pool) later(d time.Duration, do func()) {
	p.pending.Go(func() {
		_ = sleep(context.Background(), d)
		do()
	})
}
