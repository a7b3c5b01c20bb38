package quorum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/storage"
	"dynring/topology"
)

// answer is one node's reply.
type answer struct {
	index int // in the ballot
	storage.Stored
	err error
}

// question asks node i of a ballot, and sends one answer. The first node that a round
// asks is asked for everything, and so is any spare one until a state has come; the others may
// be asked for less.
type question func(i int, id topology.NodeID, everything bool, answers chan<- answer)

// round is the state of one gather.
type round struct {
	*request
	ballot
	ask            question
	order          []int
	asked, pending votes
	heard          votes
	late           votes // were pending when spares were asked
	answers        chan answer
	got, failures  []answer
}

// gatherOnce asks as few nodes as make a quorum, and more as soon as one fails or is slow.
// If that quorum is not to be had within patience, it settles for one at the level least.
func (r *request) gatherOnce(b, least ballot, ask question, spareDelay time.Duration) ([]answer, error) {
	var order [8]int
	g := round{
		request: r, ballot: b, ask: ask, order: r.rank(b, order[:0]),
		answers: make(chan answer, len(b.nodes)), got: make([]answer, 0, len(b.nodes)),
	}
	start := time.Now()
	g.askMore(false)
	timer := time.NewTimer(spareDelay)
	defer timer.Stop()
	defer g.noteSlow()
	for !b.met(g.heard) {
		if least.met(g.heard) && !g.worthWaiting(start) {
			break
		}
		if g.pending == 0 || !least.met(g.heard|g.pending) {
			return nil, r.shortfall(least, g.heard|g.pending, g.failures, ErrUnavailable)
		}
		select {
		case a := <-g.answers:
			if g.take(a); a.err != nil {
				_, stale := errors.AsType[*staleError](a.err)
				if _, large := errors.AsType[storage.LargeError](a.err); stale || large {
					return nil, a.err
				}
				g.askMore(false)
			}
		case <-timer.C:
			left := time.Until(r.deadline)
			if left <= 0 {
				return nil, r.shortfall(least, g.heard, g.failures, ErrUnavailable)
			}
			g.askSpares()
			timer.Reset(min(left, r.patience()))
		case <-r.ctx.Done():
			return nil, Errorf(ErrUnavailable, "the request was called off")
		}
	}
	r.peers.noteLatency(min(time.Since(start), r.patience()))
	return g.got, nil
}

func (g *round) askMore(spare bool) {
	everything := !slices.ContainsFunc(g.got, func(a answer) bool { return a.State != nil })
	for _, i := range g.order {
		if !g.asked.has(i) && (spare || g.helps(g.heard|g.pending, i)) {
			g.asked, g.pending = g.asked|vote(i), g.pending|vote(i)
			g.ask(i, g.nodes[i], everything, g.answers)
			everything = everything && spare
		}
	}
}

func (g *round) askSpares() {
	before := g.asked
	g.late |= g.pending
	if g.askMore(true); g.asked != before {
		g.Stats.SpareReads.Add(1)
	}
}

// noteSlow blames only the nodes that a spare has overtaken. A pause of this node, or a large
// record, makes all of them late.
func (g *round) noteSlow() {
	for i, id := range g.nodes {
		if (g.late & g.pending).has(i) {
			g.peers.noteSlow(id)
		}
	}
}

func (g *round) take(a answer) {
	g.pending &^= vote(a.index)
	if a.err != nil {
		g.failures = append(g.failures, a)
		return
	}
	g.heard |= vote(a.index)
	g.got = append(g.got, a)
}

func (g *round) worthWaiting(start time.Time) bool {
	for i, id := range g.nodes {
		if g.pending.has(i) && g.responsive(id) {
			return time.Since(start) < g.patience()
		}
	}
	return false
}

// shortfall explains why the nodes in have are no quorum.
func (r *request) shortfall(b ballot, have votes, failures []answer, kind error) error {
	var reasons []string
	for i, id := range b.nodes {
		if have.has(i) {
			continue
		}
		reason := "no answer"
		if !r.health(id).Connected {
			reason = "down or out of reach"
		}
		for _, f := range failures {
			if f.index == i {
				reason = f.err.Error()
				for _, cause := range []error{ErrOverloaded, ErrDiskFull} {
					if errors.Is(kind, ErrUnavailable) && errors.Is(f.err, cause) {
						kind = cause
					}
				}
			}
		}
		reasons = append(reasons, fmt.Sprintf("%s: %s", r.m.Name(id), reason))
	}
	way := "try again, or ask for a lower quorum"
	if errors.Is(kind, ErrUnknownOutcome) {
		way = "the write may or may not take effect, so read before you rely on it"
	}
	count, need := b.tally(have)
	message := fmt.Sprintf("%d replicas are needed and only %d can serve (%s); %s", need, count, strings.Join(reasons, "; "), way)
	return &ShortfallError{kindError{kind, message}, need, count, !time.Now().Before(r.deadline)}
}
