package antientropy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dynring/status"
	"dynring/topology"
	"dynring/wait"
)

const (
	// Replicas are compared every passInterval, and as soon as there is a reason to, but at
	// most once in passGap for reasons that keep coming.
	passInterval = time.Minute
	passGap      = 5 * time.Second
	peerPoll     = time.Second
	// The delay after a failure doubles up to maxBackoff times, as on a full disk.
	maxBackoff = 3
)

// passes compares this node with the others that own what it owns.
type passes struct {
	*Repairer
	turn    wait.Turn // held during a pass
	started time.Time

	mu       sync.Mutex
	peers    map[topology.NodeID]*peer
	running  bool
	progress float64
}

type peer struct {
	connected bool
	wanted    bool // a comparison is called for
	missed    bool // it has to be told that it may have missed writes
	failures  int  // in a row
	next      time.Time
	tried     time.Time
	compared  time.Time // by the wall clock: this node has all that the peer had then
}

func (p *passes) init(r *Repairer) {
	p.Repairer, p.turn, p.started, p.peers = r, wait.NewTurn(), time.Now(), map[topology.NodeID]*peer{}
}

// Pass compares this node with every other replica now, and fetches what it lacks. When it
// returns nil, this node holds all that they held of its records when it was called.
func (r *Repairer) Pass(ctx context.Context) error {
	ctx, leave := r.enter(ctx)
	defer leave()
	m, err := r.cfg.Engine.Map()
	if err != nil {
		return err
	}
	var others []topology.NodeID
	for _, member := range m.Members {
		if member.ID != r.cfg.Self && !member.Lost {
			others = append(others, member.ID)
		}
	}
	return r.passes.run(ctx, m, others)
}

func (p *passes) loop() {
	var moveEpoch, hintsDropped uint64
	for wait.For(p.ctx, peerPoll) {
		m, dropped := p.cfg.Maps.Current(), p.cfg.Engine.Stats.HintsDropped.Load()
		due := p.due(m, m.MoveEpoch != moveEpoch, dropped != hintsDropped)
		moveEpoch, hintsDropped = m.MoveEpoch, dropped
		if due = slices.DeleteFunc(due, func(id topology.NodeID) bool { return p.onlyTell(m, id) }); len(due) == 0 && !p.suspects.any() {
			continue
		}
		if err := p.run(p.ctx, m, due); err != nil {
			p.cfg.Log.Debug("a comparison with other replicas is put off", "error", err)
		}
	}
}

// due returns the peers to compare with now, or to tell that they may have missed writes.
func (p *passes) due(m *topology.Map, moved, hintsDropped bool) (due []topology.NodeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id := range p.peers {
		if moved && m.Member(id) == nil {
			delete(p.peers, id)
		}
	}
	for _, member := range m.Members {
		if member.ID == p.cfg.Self {
			continue
		}
		peer, connected := p.peer(member.ID), p.cfg.Transport.Connected(member.ID)
		if !peer.connected && time.Since(p.started) > passGap {
			// A peer that returns is told to catch up. Pulling from it meanwhile would only read
			// all that it lacks, on both sides.
			peer.missed, peer.tried = true, time.Now()
		}
		peer.missed = peer.missed || hintsDropped
		peer.wanted = peer.wanted || moved || time.Since(peer.tried) >= passInterval
		if peer.connected = connected; connected && (peer.wanted || peer.missed) && !time.Now().Before(peer.next) {
			due = append(due, member.ID)
		}
	}
	return due
}

// onlyTell tells a peer that it may have missed writes, if nothing more is called for, and
// reports whether that was so.
func (p *passes) onlyTell(m *topology.Map, id topology.NodeID) (only bool) {
	p.locked(func() { only = !p.peer(id).wanted })
	if only {
		s := p.source(p.ctx, id, m)
		defer s.hangUp()
		s.missed = true
		_, err := s.tallies(nil)
		p.locked(func() { p.peer(id).missed, p.peer(id).next = err != nil, time.Now().Add(passGap) })
	}
	return only
}

// peer is called with mu held.
func (p *passes) peer(id topology.NodeID) *peer {
	if p.peers[id] == nil {
		p.peers[id] = &peer{wanted: true}
	}
	return p.peers[id]
}

func (p *passes) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// noteMissed calls for a comparison with all peers.
func (p *passes) noteMissed() {
	p.locked(func() {
		for _, peer := range p.peers {
			peer.wanted = true
		}
	})
}

func (p *passes) run(ctx context.Context, m *topology.Map, peers []topology.NodeID) error {
	if err := p.index.current.await(ctx, m.Epoch); err != nil {
		return err
	}
	if err := p.turn.TakeWithin(ctx); err != nil {
		return err
	}
	defer p.turn.Release()
	p.locked(func() { p.running, p.progress = true, 0 })
	defer p.locked(func() { p.running = false })

	// Owners to be are left out: they fetch by Fill.
	owned := regionsOf(m, func(at topology.Placement) bool { return slices.Contains(at.Owners, p.cfg.Self) })
	var failures []error
	for i, id := range peers {
		shared := slices.DeleteFunc(slices.Clone(owned), func(r placed) bool { return r.unhashed || !slices.Contains(r.Owners, id) })
		err := p.compare(p.source(ctx, id, m), shared, func(done float64) {
			p.locked(func() { p.progress = (float64(i) + done) / float64(len(peers)) })
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("compare with %s: %w", m.Name(id), err))
		}
	}
	return errors.Join(append(failures, p.suspects.settle(ctx))...)
}

func (p *passes) compare(s *source, shared []placed, progress func(done float64)) error {
	defer s.hangUp()
	var peer *peer
	p.locked(func() {
		peer = p.peer(s.id)
		s.missed, peer.missed, peer.wanted = peer.missed, false, false
	})
	began, mended := p.cfg.Now(), p.Stats.Mended.Load()
	differing, total, err := s.diff(shared)
	if err == nil {
		var done int64
		err = s.fetch(differing, func(weight int64) { done += weight; progress(share(done, total)) })
	}
	p.locked(func() {
		peer.tried, peer.next = time.Now(), time.Now().Add(passGap)
		if err == nil {
			peer.compared, peer.failures = began, 0
		} else {
			peer.wanted, peer.missed = true, peer.missed || s.missed
			peer.next, peer.failures = time.Now().Add(retryDelay<<min(peer.failures, maxBackoff)), peer.failures+1
		}
	})
	if mended = p.Stats.Mended.Load() - mended; mended > 0 {
		p.cfg.Log.Debug("fetched records from another replica", "peer", s.m.Name(s.id), "records", mended)
	}
	return err
}

func (p *passes) report(report *status.Repair) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running {
		report.Task, report.Progress = status.TaskComparing, p.progress
	}
	var times []time.Time
	for _, peer := range p.peers {
		times = append(times, peer.compared)
	}
	if len(times) > 0 {
		report.Compared = slices.MinFunc(times, time.Time.Compare)
	}
}
